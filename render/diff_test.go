package render_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/render"
)

func describe(changes []render.Change) []string {
	var lines []string
	for _, change := range changes {
		lines = append(lines, string(change.Op)+" "+change.Entry().String())
	}
	return lines
}

func TestDiff(t *testing.T) {
	from := mustRender(t, files{"a.bu": fcos + "storage: {files: [{path: /a}, {path: /b}, {path: /c}, {path: /same}]}"})
	to := mustRender(t, files{"a.bu": fcos + "storage: {files: [{path: /a, mode: 0600}, {path: /same}], links: [{path: /c, target: a}]}"})
	assert.Equal(t, []string{"modified file /a", "removed file /b", "removed file /c", "added link /c"}, describe(render.Diff(from, to)))
	assert.Len(t, render.Diff(nil, to), 3)
	assert.Len(t, render.Diff(from, nil), 4)
}

func TestSameMeaningInOtherWords(t *testing.T) {
	hash := "verification: {hash: sha256-" + strings.Repeat("a", 64) + "}"
	for a, b := range map[string]string{
		file("contents: {inline: a}"): file("contents: {inline: a}, mode: 0644, overwrite: true, " +
			"user: {name: root}, group: {id: 0}"),
		file("contents: {inline: ab}"):                                     file("contents: {inline: a}, append: [{inline: b}]"),
		file(`contents: {source: "https://a.test", ` + hash + "}"):         file(`contents: {source: "https://b.test", ` + hash + "}"),
		"passwd: {users: [{name: a, groups: [x, z]}]}":                     "passwd: {users: [{name: a, groups: [z, x], should_exist: true}]}",
		"storage: {filesystems: [{device: /a, format: xfs}]}":              "storage: {filesystems: [{device: /a, format: xfs, wipe_filesystem: false}]}",
		"kernel_arguments: {should_exist: [a, b]}":                         "kernel_arguments: {should_exist: [a b]}",
		"systemd: {units: [{name: a.service, dropins: [{name: b.conf}]}]}": "",
	} {
		first, second := mustRender(t, files{"a.bu": fcos + a}), mustRender(t, files{"a.bu": fcos + b})
		assert.Equal(t, first.ID, second.ID, a)
		assert.Empty(t, render.Diff(first, second), a)
	}
}

func TestFirstBootOnlyEntriesAreLeftAlone(t *testing.T) {
	f := files{"a.bu": fcos + `
storage: {files: [{path: /ext/a.raw}, {path: /ext/b/c.raw}, {path: /seed/a/b}, {path: /seeds}]}
systemd: {units: [{name: rebase.service, mask: true}]}
`}
	config := configOf(t, f, render.Pool{FirstBootOnly: []string{"/ext/*.raw", "/seed", "rebase.service"}})
	assert.Equal(t, []string{"added file /ext/b/c.raw", "added file /seeds"}, describe(render.Diff(nil, config)))
	assert.Empty(t, render.Diff(mustRender(t, f), config))
	output, _, err := config.Ignition("")
	require.NoError(t, err)
	assert.Contains(t, string(output), "rebase.service")
}

func TestPins(t *testing.T) {
	one, two := "sha256-"+strings.Repeat("1", 64), "sha256-"+strings.Repeat("2", 64)
	config := mustRender(t, files{"a.bu": fcos + file(`contents: {source: "https://a.test/a"}`)})
	pin := func(digest string) *render.Config {
		return config.Pinned(map[string]string{config.Downloads()[0].Remote.ID(): digest})
	}
	declared := mustRender(t, files{"a.bu": fcos + file(`contents: {source: "https://a.test/a", verification: {hash: `+one+"}}")})

	assert.Equal(t, one, pin(one).Downloads()[0].Remote.Digest())
	assert.Empty(t, config.Downloads()[0].Remote.Digest(), "pinning makes a copy")
	assert.Equal(t, config.ID, pin(one).ID)
	assert.NotEqual(t, pin(one).Revision(), pin(two).Revision())
	assert.Empty(t, render.Diff(pin(one), config))
	assert.Empty(t, render.Diff(pin(one), declared), "declaring the pinned digest changes nothing")
	assert.Len(t, render.Diff(pin(two), declared), 1)
}

func TestRevisionChangesWithTheWayToADownload(t *testing.T) {
	remote := func(fields string) string {
		return file("contents: {verification: {hash: sha256-" + strings.Repeat("1", 64) + "}, " + fields + "}")
	}
	const source = `source: "https://a.test"`
	ids, revisions := map[string]bool{}, map[string]bool{}
	for _, body := range []string{
		remote(source), remote(`source: "https://b.test"`), remote(source + ", http_headers: [{name: A, value: b}]"),
		remote(source) + `ignition: {proxy: {https_proxy: "https://proxy.test"}}`,
		remote(source) + "ignition: {security: {tls: {certificate_authorities: [{inline: pem}]}}}",
	} {
		config := mustRender(t, files{"a.bu": fcos + body})
		ids[config.ID], revisions[config.Revision()] = true, true
	}
	assert.Len(t, ids, 1)
	assert.Len(t, revisions, 5)
}

func TestOutputOfOpenShiftFields(t *testing.T) {
	f := files{"a.bu": openShift + "openshift: {kernel_arguments: [a], extensions: [usbguard], fips: true, kernel_type: realtime}\n" +
		file("contents: {inline: a}")}
	config := mustRender(t, f)
	output, leftOut, err := config.Ignition("")
	require.NoError(t, err)
	assert.Equal(t, []render.Kind{render.KindExtensions, render.KindFIPS, render.KindKernelArguments, render.KindKernelType}, leftOut)
	assert.JSONEq(t, `{"ignition": {"version": "3.5.0"}, "storage": {"files": [{"path": "/etc/a", "contents": {"source": "data:,a"}}]}}`, string(output))

	output, err = config.MachineConfig("infra", "")
	require.NoError(t, err)
	var object struct {
		Metadata struct{ Labels map[string]string }
	}
	require.NoError(t, yaml.Unmarshal(output, &object))
	assert.Equal(t, "infra", object.Metadata.Labels[render.RoleLabel])
	assert.Equal(t, config.ID, mustRender(t, files{"a.yaml": string(output)}).ID)

	f["b.bu"] = fcos
	output, leftOut, err = mustRender(t, f).Ignition("")
	require.NoError(t, err)
	assert.NotContains(t, leftOut, render.KindKernelArguments)
	assert.Contains(t, string(output), "shouldExist")
}

func TestRaisingTheVersionKeepsMountUnits(t *testing.T) {
	const body = `storage:
  filesystems:
  - {device: /dev/a, format: xfs, path: /var/a-b, mount_options: [ro], with_mount_unit: true}
  disks: [{device: /dev/b, partitions: [{label: a, size_mib: 5}]}]
`
	want := mustRender(t, files{"a.bu": fcos + body})
	require.NotNil(t, want.Lookup(render.Key{Kind: render.KindMountUnit, Name: `var-a\x2db.mount`}))
	for _, version := range []string{"1.1.0", "1.2.0", "1.3.0", "1.4.0", "1.5.0", "1.6.0", "1.8.0-experimental"} {
		assert.Equal(t, want.ID, mustRender(t, files{"a.bu": "variant: fcos\nversion: " + version + "\n" + body}).ID, version)
	}
}
