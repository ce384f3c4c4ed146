package fleet

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

const bornID = "rendered-web-0123456789abcdef"

// assessBirth plans the node n1 of the pool web, which has more lines of spec.
func assessBirth(t *testing.T, spec string, birth node.Birth) Target {
	const pool = "---\napiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: %s}\nspec: {configs: [a.bu], nodes: [%s], %s}\n"
	const butane = `{variant: fcos, version: 1.6.0, storage: {disks: [{device: /dev/vdb}], files: [
		{path: /etc/motd, contents: {inline: "${node.name}"}}, {path: /etc/issue, contents: {inline: a}}]}}`
	repository, faults := policy.Load(t.Context(), fstest.MapFS{
		"a.bu":       {Data: []byte(butane)},
		"pools.yaml": {Data: fmt.Appendf(fmt.Appendf(nil, pool, "web", "n1", spec), pool, "db", "n2", "")},
	}, policy.Options{})
	require.NotNil(t, repository, faults)
	assessor := NewAssessor(Traits{Adopt: policy.AdoptHold}, Goal{Repository: repository})
	target := assessor.Place("n1", nil)
	assessor.Assess(&target, node.Report{Birth: &birth})
	return target
}

func TestAdoptionDecidesOnlyOnWhatWasEditedSinceBirth(t *testing.T) {
	file := func(name string) render.Key { return render.Key{Kind: render.KindFile, Name: name} }
	removed := []node.BirthChange{{Key: file("/etc/sudoers.d/old"), Op: render.Removed}}
	disk := []node.BirthChange{{Key: render.Key{Kind: render.KindDisk, Name: "/dev/vdb"}, Op: render.Modified}}
	contents := node.Aspects{node.AspectContents}
	edited := []node.Difference{{Key: file("/etc/issue"), Aspects: contents}}
	filled := []node.Difference{{Key: file("/etc/issue"), Aspects: contents, Own: node.AspectContents}}
	const dbID = "rendered-db-0123456789abcdef"
	for name, c := range map[string]struct {
		spec       string
		birth      node.Birth
		hold, want string
	}{
		"untouched":             {"", node.Birth{Config: bornID, Changes: removed}, "", "None [/etc/sudoers.d/old] []"},
		"edited":                {"", node.Birth{Config: bornID, Changes: removed, Edits: edited}, "differs from its config in /etc/issue;", ""},
		"edited, Apply":         {"adopt: Apply", node.Birth{Config: bornID, Changes: removed, Edits: edited}, "", "None [/etc/issue /etc/sudoers.d/old] []"},
		"edited, Keep":          {"adopt: Keep", node.Birth{Config: bornID, Changes: removed, Edits: edited}, "", "None [/etc/sudoers.d/old] [file /etc/issue]"},
		"filled by a service":   {"", node.Birth{Config: bornID, Edits: filled}, "", "Unchanged [] []"},
		"now firstBootOnly":     {"firstBootOnly: [/etc/sudoers.d/old]", node.Birth{Config: bornID, Changes: removed}, "", "Unchanged [] []"},
		"another pool":          {"", node.Birth{Config: dbID, Changes: removed}, "provisioned for the pool db", ""},
		"another pool, Apply":   {"adopt: Apply", node.Birth{Config: dbID, Changes: removed}, "", "None [/etc/sudoers.d/old] []"},
		"another pool, Keep":    {"adopt: Keep", node.Birth{Config: dbID, Changes: removed}, "", "Unchanged [] []"},
		"a renamed pool":        {"", node.Birth{Config: "rendered-gone-0123456789abcdef", Changes: removed}, "", "None [/etc/sudoers.d/old] []"},
		"another name":          {"", node.Birth{Config: bornID, Node: "n9", Changes: removed}, `provisioned as the node "n9"`, ""},
		"other disks":           {"adopt: Apply", node.Birth{Config: bornID, Changes: disk}, "disk /dev/vdb; provision it again", "Unchanged [] []"},
		"other disks, accepted": {"firstBootChanges: NewNodesOnly", node.Birth{Config: bornID, Changes: disk}, "", "Unchanged [/dev/vdb] []"},
		"a damaged stamp":       {"adopt: Apply", node.Birth{Fault: "it is damaged"}, "it is damaged; deleting that file", ""},
	} {
		t.Run(name, func(t *testing.T) {
			target := assessBirth(t, c.spec, c.birth)
			assert.Equal(t, c.hold != "", target.Hold.IsSet(), target.Hold)
			assert.Contains(t, target.Hold.String(), c.hold)
			var written []string
			for _, ruling := range target.Change.Rulings {
				written = append(written, ruling.Name)
			}
			if c.want != "" {
				assert.Equal(t, c.want, fmt.Sprint(target.Change.Level, " ", written, target.Change.Keep))
			}
		})
	}
}

func TestAUnitThatIsKnownOnlyInOutlineIsStopped(t *testing.T) {
	target := assessBirth(t, "", node.Birth{Config: bornID, Changes: []node.BirthChange{
		{Key: render.Key{Kind: render.KindUnit, Name: "old.service"}, Op: render.Removed, Removed: node.UnitOutline{Contents: true, Enabled: new(true)}},
		{Key: render.Key{Kind: render.KindFile, Name: "/etc/containers/systemd/a.container"}, Op: render.Removed, Removed: node.UnitOutline{Service: "own.service"}},
	}})
	assert.Equal(t, "[Stop old.service Stop own.service DaemonReload]", fmt.Sprint(target.Change.Actions))
	assert.Equal(t, bornID, target.Transition().From)
	assert.Equal(t, bornID, Assignment{Target: target}.ForNode().Born)
}

func TestALateNodeWhoseOldEntriesAreLostGetsWhatIsSafe(t *testing.T) {
	const quadlet = "/etc/containers/systemd/web.container"
	const butane = `{variant: fcos, version: 1.6.0, passwd: {users: [{name: app, groups: [wheel]}]},
		storage: {files: [{path: ` + quadlet + `, contents: {inline: "[Container]\nImage=a\n[Install]\nWantedBy=default.target"}}]},
		systemd: {units: [{name: a.service, enabled: true,
			contents: "[Service]\nUser=app\nExecStart=/bin/a\n[Install]\nWantedBy=multi-user.target"}]}}`
	const rule = "apiVersion: simmer.dev/v1\nkind: DisruptionPolicy\nmetadata: {name: p}\n" +
		"spec: {units: [{name: web.service, actions: [{type: Restart}]}]}"
	file := render.Key{Kind: render.KindFile, Name: quadlet}
	for _, c := range []struct {
		key              render.Key
		rules, want, why string
	}{
		{render.Key{Kind: render.KindUser, Name: "app"}, "", "[Restart a.service]", "what the account was before"},
		{file, "", "[Reboot]", "may have had another name"},
		{file, rule, "[Reboot]", "may have had another name"},
	} {
		tree := fstest.MapFS{"a.bu": {Data: []byte(butane)}, "rules.yaml": {Data: []byte(c.rules)}}
		repository, faults := policy.Load(t.Context(), tree, policy.Options{})
		require.NotNil(t, repository, faults)
		assessor := NewAssessor(Traits{Adopt: policy.AdoptHold}, Goal{Repository: repository})
		target := assessor.Place("n1", nil)
		assessor.Assess(&target, node.Report{
			Birth: &node.Birth{Config: bornID, Changes: []node.BirthChange{{Key: c.key, Op: render.Modified}}},
		})
		assert.Equal(t, c.want, fmt.Sprint(target.Change.Actions))
		assert.Contains(t, target.Change.Rulings[0].Why, c.why)
	}
}
