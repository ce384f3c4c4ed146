package policy_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
)

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func merges(local string) string { return "ignition: {config: {merge: [{local: " + local + "}]}}\n" }

func coreKey(key string) string {
	return "passwd: {users: [{name: core, ssh_authorized_keys: [" + key + "]}]}\n"
}

// suggestedPools returns the two files that the error about the implied pool offers.
func suggestedPools(t *testing.T, f files) (forOne, forSeveral string) {
	t.Helper()
	repository, faults := load(t, f)
	require.Nil(t, repository)
	require.Len(t, faults, 1, faults.Strings())
	forOne, forSeveral, found := strings.Cut(faults[0].Snippet, "\n\n")
	require.True(t, found, faults[0].String())
	return forOne, forSeveral
}

func entryNames(p *policy.Pool) string {
	var names []string
	for _, entry := range p.Config.Entries {
		names = append(names, entry.Name)
	}
	return strings.Join(names, " ")
}

func TestConfigsThatMayBeForSeveralMachinesNeedAPool(t *testing.T) {
	for name, c := range map[string]struct{ first, second, what string }{
		"file":             {fileAt("/a", "1"), fileAt("/a", "2"), "file /a"},
		"equal files":      {fileAt("/a", "1"), fileAt("/a", "1"), "file /a"},
		"appends":          {signs("1"), signs("2"), "file /order"},
		"file and link":    {fileAt("/a", "1"), "storage: {links: [{path: /a, target: /b}]}", "link /a"},
		"directory":        {"storage: {directories: [{path: /a}]}", "storage: {directories: [{path: /a}]}", "directory /a"},
		"unit":             {"systemd: {units: [{name: a.service, mask: true}]}", "systemd: {units: [{name: a.service, mask: false}]}", "unit a.service"},
		"user":             {coreKey("one"), coreKey("two"), "user core"},
		"disk":             {"storage: {disks: [{device: /dev/a}]}", "storage: {disks: [{device: /dev/a}]}", "disk /dev/a"},
		"filesystem":       {"storage: {filesystems: [{device: /dev/a}]}", "storage: {filesystems: [{device: /dev/a}]}", "filesystem /dev/a"},
		"an invalid merge": {"storage: {files: [{path: /a, user: {id: 1}}]}", "storage: {files: [{path: /a, user: {name: a}}]}", "file /a"},
	} {
		t.Run(name, func(t *testing.T) {
			repository, faults := load(t, files{"a.bu": fcos + c.first, "b.bu": fcos + c.second})
			assert.Nil(t, repository)
			assertFault(t, faults, "b.bu:3", "both a.bu and b.bu declare the "+c.what)
		})
	}
	_, faults := load(t, files{"nas/butane.yaml": fcos + fileAt("/a", "a"), "router/butane.yaml": fcos + fileAt("/b", "b")})
	assertFault(t, faults, "router/butane.yaml:1", "another folder than nas/butane.yaml")

	_, faults = load(t, files{"nas.bu": fcos + merges("base.ign"), "router.bu": fcos + merges("base.ign"), "base.bu": fcos + coreKey("one")})
	assertFault(t, faults, "base.bu:3", "both nas.bu and router.bu declare the user core")
}

func TestConfigsOfOneMachineNeedNoPool(t *testing.T) {
	const quiet = "kernel_arguments: {should_exist: [quiet]}\n"
	for name, f := range map[string]files{
		"one folder":           {"host/a.bu": fcos + fileAt("/a", "a") + quiet, "host/b.bu": fcos + fileAt("/b", "b") + quiet},
		"merged from a folder": {"host.bu": fcos + coreKey("one") + merges("parts/base.ign"), "parts/base.bu": fcos + coreKey("two")},
		"a link to a config":   {"a.bu": fcos + coreKey("one"), "latest/a.bu": "-> ../a.bu"},
		"an ignored folder":    {"a.bu": fcos + coreKey("one"), "old/a.bu": fcos + coreKey("two"), ".simmerignore": "old/"},
	} {
		t.Run(name, func(t *testing.T) {
			declared := f.with(files{"pools.yaml": pool("default", `{configs: ["."]}`)})
			assert.Equal(t, onlyPool(t, declared).Config.ID, onlyPool(t, f).Config.ID)
		})
	}
}

func TestSuggestedPoolsCanBePasted(t *testing.T) {
	a, b, c := fcos+fileAt("/a", "a"), fcos+fileAt("/b", "b"), fcos+fileAt("/c", "c")
	for name, test := range map[string]struct {
		files     files
		all       string
		byMachine map[string]string
	}{
		"a folder each": {files{"nas/butane.yaml": a, "nas/more.bu": b, "router/butane.yaml": c},
			"/a /b /c", map[string]string{"nas": "/a /b", "router": "/c"}},
		"a file each": {files{"nas.bu": a + merges("base.ign"), "router.bu": b + merges("base.ign"), "base.bu": c},
			"/a /b /c", map[string]string{"nas": "/a /c", "router": "/b /c"}},
		"odd names": {files{"x/café [old]/a.bu": a, "y/caf old/\"b\": {.bu": b, "null/#.bu": c},
			"/a /b /c", map[string]string{"caf-old": "/a", "caf-old-3": "/b", "machine": "/c"}},
		"beside a MachineConfig with no role": {files{"a.bu": a, "1/b.bu": b,
			"m.yaml": "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\nmetadata: {name: m}\nspec: {fips: true}"},
			"/a /b", map[string]string{"a": "/a", "1": "/b"}},
	} {
		t.Run(name, func(t *testing.T) {
			forOne, forSeveral := suggestedPools(t, test.files)
			one := onlyPool(t, test.files.with(files{"pools.yaml": forOne}))
			assert.Equal(t, test.all, entryNames(one))
			assert.True(t, one.TakesAll())

			several := mustLoad(t, test.files.with(files{"pools.yaml": forSeveral}))
			assert.Len(t, several.Pools, len(test.byMachine))
			for node, want := range test.byMachine {
				pools := several.PoolsOf(node, nil)
				require.Len(t, pools, 1, node)
				assert.Equal(t, want, entryNames(pools[0]))
			}
		})
	}
}

func TestSuggestedPoolKeepsTheReleasedConfigID(t *testing.T) {
	// The first release gave this ID to the implied pool of these files.
	const released = "rendered-default-6d332d1c8a64a199"
	f := files{
		"z.bu":               fcos + signs("z") + merges("parts/base.ign"),
		"parts/base.bu":      fcos + signs("base") + coreKey("one"),
		"nas/butane.yaml":    fcos + signs("nas") + coreKey("two"),
		"nas-2/butane.yaml":  fcos + signs("nas-2"),
		"router/butane.yaml": fcos + signs("router"),
	}
	forOne, _ := suggestedPools(t, f)
	assert.Equal(t, released, onlyPool(t, f.with(files{"pools.yaml": forOne})).Config.ID)
}
