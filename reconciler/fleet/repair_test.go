package fleet

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func TestWhatMayBeOnPurposeWaitsForARequest(t *testing.T) {
	key := render.Key{Kind: render.KindUser, Name: "core"}
	for _, test := range []struct {
		aspects        node.Aspects
		own            node.Aspect
		waits, isReset bool
	}{
		{aspects: node.Aspects{node.AspectRevived}},
		{aspects: node.Aspects{node.AspectMaybeRevived}, waits: true, isReset: true},
		{aspects: node.Aspects{node.AspectPassword, node.AspectMaybeRevived}, own: node.AspectPassword, waits: true, isReset: true},
		{aspects: node.Aspects{node.AspectShell, node.AspectMaybeRevived}, isReset: true},
	} {
		difference := node.Difference{Key: key, Aspects: test.aspects, Own: test.own}
		assert.Equal(t, test.waits, mayBeOnPurpose(difference), test.aspects)
		assert.Equal(t, test.isReset, len(resets([]node.Difference{difference}, true)) > 0, test.aspects)
		assert.Empty(t, resets([]node.Difference{difference}, false), test.aspects)
		_, needed := repairOf(difference, render.NewConfig("test", nil))
		assert.True(t, needed, test.aspects)
	}
}

const repairConfig = `variant: fcos
version: 1.6.0
storage:
  files: [{path: /etc/app.env}, {path: /etc/ruled}]
systemd:
  units:
  - name: app.service
    enabled: true
    contents: "[Service]\nEnvironmentFile=/etc/app.env\nExecStart=/usr/bin/app\n[Install]\nWantedBy=multi-user.target"
`

const repairRules = `apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata: {name: rules}
spec: {files: [{path: /etc/ruled, actions: [{type: None}]}]}
`

// assessDrift assesses a node that is on its config but for one difference.
func assessDrift(t *testing.T, difference node.Difference, repairRequests int) Target {
	t.Helper()
	tree := fstest.MapFS{"a.bu": {Data: []byte(repairConfig)}, "rules.yaml": {Data: []byte(repairRules)}}
	repository, faults := policy.Load(t.Context(), tree, policy.Options{})
	require.Empty(t, faults.Strings())
	pool := repository.Pools[0]
	goal := Goal{Repository: repository, Requests: map[string]node.Requests{pool.Name: {Repair: repairRequests}}}
	target := NewTarget("n1", pool)
	NewAssessor(Traits{}, goal).Assess(&target, node.Report{Current: pool.Config, Differences: []node.Difference{difference}})
	return target
}

func TestDriftWithoutARuleWaitsForARequest(t *testing.T) {
	edited := func(path string) node.Difference {
		return node.Difference{Key: render.Key{Kind: render.KindFile, Name: path}, Aspects: node.Aspects{node.AspectContents}}
	}
	reported := assessDrift(t, edited("/etc/app.env"), 0)
	assert.Nil(t, reported.Change)
	require.Len(t, reported.Drift, 1)
	assert.Regexp(t, "no rule covers it.*`simmer repair --node "+reported.Name+"`", reported.Drift[0].What)

	requested := assessDrift(t, edited("/etc/app.env"), 1)
	assert.Empty(t, requested.Drift)
	assert.Equal(t, "[Restart app.service]", fmt.Sprint(requested.Change.Actions))

	assert.Equal(t, "[None]", fmt.Sprint(assessDrift(t, edited("/etc/ruled"), 0).Change.Actions))
}

func TestWhatIsRevivedIsNotTakenToBeEmpty(t *testing.T) {
	const quadlet = "/etc/containers/systemd/db.container"
	for _, c := range []struct {
		kind                      render.Kind
		name, path, service, want string
	}{
		{render.KindFile, "/etc/sysctl.d/a.conf", "/etc/sysctl.d/a.conf", "", "Reboot"},
		{render.KindFile, quadlet, quadlet, "", "Stop db.service"},
		{render.KindFile, quadlet, quadlet, "database.service", "Stop database.service"},
		{render.KindUnit, "old.service", "/etc/systemd/system/old.service", "", "Stop old.service"},
		{render.KindUnit, "chronyd.service", "/etc/systemd/system/chronyd.service.d/a.conf", "", "Restart chronyd.service"},
	} {
		difference := node.Difference{
			Key:     render.Key{Kind: c.kind, Name: c.name},
			Aspects: node.Aspects{node.AspectRevived},
			Revived: []string{c.path},
			Service: c.service,
		}
		assert.Contains(t, fmt.Sprint(assessDrift(t, difference, 1).Change.Actions), c.want, c.path)
	}
}

func TestACommentThatOverwritesDriftRestartsItsReader(t *testing.T) {
	withComment := func(comment string) *policy.Repository {
		config := strings.Replace(repairConfig, "{path: /etc/app.env}", `{path: /etc/app.env, contents: {inline: "`+comment+`"}}`, 1)
		repository, faults := policy.Load(t.Context(), fstest.MapFS{"a.bu": {Data: []byte(config)}}, policy.Options{})
		require.Empty(t, faults.Strings())
		return repository
	}
	before, after := withComment("# a"), withComment("# b")
	edited := node.Difference{Key: render.Key{Kind: render.KindFile, Name: "/etc/app.env"}, Aspects: node.Aspects{node.AspectContents}}
	for want, differences := range map[string][]node.Difference{"[None]": nil, "[Restart app.service]": {edited}} {
		target := NewTarget("n1", after.Pools[0])
		report := node.Report{Current: before.Pools[0].Config, Differences: differences}
		NewAssessor(Traits{}, Goal{Repository: after}).Assess(&target, report)
		assert.Equal(t, want, fmt.Sprint(target.Change.Actions))
	}
}
