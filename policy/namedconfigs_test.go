package policy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	butane "github.com/coreos/ignition/v2/butane/config"
	"github.com/coreos/ignition/v2/butane/config/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

// compileButane gives what the butane command would.
func compileButane(t *testing.T, text string, pretty bool, locals files) string {
	t.Helper()
	dir := t.TempDir()
	for name, contents := range locals {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(contents), 0o600))
	}
	options := common.TranslateBytesOptions{Pretty: pretty, TranslateOptions: common.TranslateOptions{FilesDir: dir}}
	output, findings, err := butane.TranslateBytes([]byte(text), options)
	require.NoError(t, err, findings.String())
	return string(output)
}

func withConfigs(f files, configs string) files {
	return f.with(files{"pools.yaml": pool("p", "{configs: "+configs+"}")})
}

func idOf(t *testing.T, f files, configs string) string {
	t.Helper()
	return onlyPool(t, withConfigs(f, configs)).Config.ID
}

// wholeMachine has a file that is long enough for Butane to compress it.
var wholeMachine = `passwd: {users: [{name: core, ssh_authorized_keys: ["ssh-ed25519 AAAA 😀 <a&b>"]}]}
systemd:
  units:
  - {name: a.service, enabled: true, contents: "[Service]\nExecStart=/bin/a ${HOME}\n[Install]\nWantedBy=multi-user.target"}
storage:
  directories: [{path: /etc/d, mode: 0750}]
  links: [{path: /etc/l, target: /etc/d}]
  files:
  - {path: /etc/a, mode: 0600, contents: {inline: "a b%20"}, append: [{inline: more}]}
  - {path: /etc/long, contents: {inline: "` + strings.Repeat("long ", 200) + `"}}
`

func TestIgnitionHasTheIDOfItsButane(t *testing.T) {
	for _, version := range []string{"1.0.0", "1.1.0", "1.3.0", "1.4.0", "1.5.0", "1.6.0", "1.7.0", "1.8.0-experimental"} {
		source := "variant: fcos\nversion: " + version + "\n" + wholeMachine
		want := idOf(t, files{"a.bu": source}, "[a.bu]")
		pretty, oneLine := compileButane(t, source, true, nil), compileButane(t, source, false, nil)
		for name, text := range (files{
			"out/a.ign":  pretty,
			"A.JSON":     oneLine,
			"user-data":  strings.ReplaceAll(oneLine, "😀", `\ud83d\ude00`),
			"saved.ign":  "\ufeff" + strings.ReplaceAll(strings.ReplaceAll(pretty, "  ", "\t"), "\n", "\r\n"),
			".out/a.ign": strings.ReplaceAll(oneLine, "/etc", `\/etc`),
		}) {
			assert.Equal(t, want, idOf(t, files{name: text}, "["+name+"]"), "%s of fcos %s", name, version)
		}
	}
}

func TestIgnitionMergesWithButaneInOrder(t *testing.T) {
	sources := files{"a.bu": fcos + signs("a"), "b.bu": fcos + signs("b"), "c.bu": fcos + signs("c"), "d.bu": fcos + signs("d")}
	mixed := files{
		"a.bu":             sources["a.bu"],
		"out/1.json":       compileButane(t, sources["b.bu"], false, nil),
		"out/2.ign":        compileButane(t, sources["c.bu"], true, nil),
		"out/package.json": `{"name": "x", "version": "1.0.0"}`,
		"d.bu.template":    sources["d.bu"],
	}
	assert.Equal(t, idOf(t, sources, "[.]"), idOf(t, mixed, `[a.bu, "out/*.{ign,json}", d.bu.template]`))
	assert.NotEqual(t, idOf(t, sources, "[.]"), idOf(t, mixed, `["out/*.{ign,json}", a.bu, d.bu.template]`))
}

func TestFoldersAndWideGlobsTakeNoIgnition(t *testing.T) {
	alone := files{"m/a.bu": fcos + signs("a")}
	f := alone.with(files{
		"m/installer.ign": compileButane(t, fcos+signs("installer"), false, nil),
		"m/broken.ign":    "{",
		"m/a.bu.tmpl":     fcos + signs("template"),
		"out/b.ign":       compileButane(t, fcos+signs("b"), false, nil),
	})
	for _, configs := range []string{"[.]", "[m]", `["m/*"]`, `["**"]`, `["m/*.*"]`, `[m, "out/*"]`} {
		assert.Equal(t, idOf(t, alone, "[m]"), idOf(t, f, configs), configs)
	}
	assert.Equal(t, onlyPool(t, alone).Config.ID, onlyPool(t, f).Config.ID)

	_, faults := load(t, withConfigs(f, "[m, out]"))
	assertFault(t, faults, "pools.yaml:4", `such as "out/*.ign"`)
}

func TestFaultsOfAnIgnitionFile(t *testing.T) {
	const start = "{\n\"ignition\": {\"version\": \"3.4.0\"},\n"
	withFile := func(fields string) string { return start + "\"storage\": {\"files\": [\n{" + fields + "}]}}" }
	for name, c := range map[string]struct{ text, at, message string }{
		"empty":          {"", "a.json:1", "there is no JSON here"},
		"cut short":      {start + `"storage": {`, "a.json:3", "ends too early"},
		"extra comma":    {start + "}", "a.json:3", "this is not JSON"},
		"two documents":  {start + "\"storage\": {}}\n{}", "a.json:4", "this is not JSON"},
		"Jinja":          {start + `"passwd": {{ users }}}`, "a.json:3", "template"},
		"a key twice":    {start + `"ignition": {}}`, "a.json:3", "already set on line 2"},
		"spec 2":         {"{\n\"ignition\": {\"version\": \"2.3.0\"}, \"networkd\": {}}", "a.json:2", "ign-converter"},
		"spec 1":         {`{"ignitionVersion": 1}`, "a.json:1", "spec 1 is not supported"},
		"a later spec":   {`{"ignition": {"version": "3.99.0"}}`, "a.json:1", "version 3.0.0 to"},
		"no version":     {`{"storage": {"files": [{"path": "/a"}]}}`, "a.json:1", "needs a version"},
		"relative path":  {withFile(`"path": "a"`), "a.json:4", "path not absolute"},
		"wrong type":     {withFile(`"path": "/a", "mode": "0644"`), "a.json:4", "mode must be a number"},
		"unknown field":  {withFile(`"path": "/a", "content": {}`), "a.json:4", "unknown field"},
		"unfilled path":  {withFile(`"path": "/${dir}"`), "a.json:4", "${dir} is not filled in"},
		"unfilled key":   {start + `"passwd": {"users": [{"name": "a", "sshAuthorizedKeys": ["${key}"]}]}}`, "a.json:3", "${key} is not filled in"},
		"raw in a URL":   {withFile(`"path": "/a", "contents": {"source": "data:,${a}"}`), "a.json:4", "write { as %7B"},
		"a mark as data": {withFile(`"path": "/a", "contents": {"source": "data:,simmer%7Efill%7Ea%7E"}`), "a.json:4", "reserved"},
		"merged spec 2":  {"{\"ignition\": {\"version\": \"3.4.0\",\n\"config\": {\"merge\": [{\"source\": \"data:,%7B%22ignition%22%3A%7B%22version%22%3A%222.2.0%22%7D%7D\"}]}}}", "a.json:2", "spec 2"},
		"too deep":       {strings.Repeat("[", 200) + strings.Repeat("]", 200), "a.json:1", "nested deeper"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, configs := range []string{"[a.json]", `["*.json"]`} {
				repository, faults := load(t, withConfigs(files{"a.json": c.text}, configs))
				assert.Nil(t, repository)
				assertFault(t, faults, c.at, c.message)
			}
		})
	}
	_, faults := load(t, withConfigs(files{"a.json": `{"name": "x"}`}, "[a.json]"))
	assertFault(t, faults, "a.json:1", "this is no Ignition config")

	_, faults = load(t, withConfigs(files{"a.ign": `{"ignition":{"version":"3.4.0"},"storage":{"files":[{"path":"é"},{"path":"a"}]}}`}, "[a.ign]"))
	require.Len(t, faults, 2)
	assert.Equal(t, "a.ign:1:67", faults[1].Position.String(), "on one line, the column tells the entries apart")

	origin := onlyPool(t, withConfigs(files{"a.ign": withFile(`"path": "/a"`)}, "[a.ign]")).Config.Entries[0].Origin()
	assert.Equal(t, "a.ign:4", origin.FileLine())
}

func TestPlaceholdersInIgnitionMeanWhatTheyDoInButane(t *testing.T) {
	child := fcos + fileAt("/child", `"${ntp} ${address}"`) + coreKey(`"${key}"`)
	source := fcos + merges("child.ign") + `systemd: {units: [{name: a.service, contents: "[Service]\nExecStart=/a ${ntp} ${address} ${OWN}"}]}
storage:
  files:
  - {path: "/etc/${ntp}", contents: {inline: "${node.name} ${token} $${ntp}"}}
  - {path: /long, contents: {inline: "${ntp}` + strings.Repeat(" long", 200) + `"}}
`
	compiled := compileButane(t, source, false, files{"child.ign": compileButane(t, child, false, nil)})
	loadPool := func(f files, configs string) *policy.Pool {
		const values = `nodes: [n1], vars: {ntp: "a b%41", key: k}, nodeVars: {n1: {address: 10.0.0.1}}, secrets: [token]`
		f = f.with(files{"pools.yaml": pool("p", "{configs: "+configs+", "+values+"}")})
		secret := func(string) ([]byte, error) { return []byte("hush"), nil }
		repository, faults := policy.Load(t.Context(), f.tree(), policy.Options{Secret: secret})
		require.Empty(t, faults.Strings())
		return repository.Pools[0]
	}
	sources := files{"a.bu": source, "child.bu": child}
	want := loadPool(sources, "[a.bu]").ConfigOf("n1")
	for name, f := range map[string]files{"alone": {"a.ign": compiled}, "beside its source": sources.with(files{"a.ign": compiled})} {
		got := loadPool(f, "[a.ign]").ConfigOf("n1")
		assert.Equal(t, want.ID, got.ID, name)
		entry, err := got.Fill(got.Lookup(render.Key{Kind: render.KindFile, Name: "/etc/a b%41"}), "n1")
		require.NoError(t, err)
		assert.Equal(t, "n1 hush ${ntp}", string(entry.File.Parts[0].Data), name)
	}
}

func TestIgnitionInAPoolMustBeCurrent(t *testing.T) {
	source := fcos + signs("new")
	current := files{"a.bu": source, "a.ign": compileButane(t, source, true, nil)}
	stale := current.with(files{"a.ign": compileButane(t, fcos+signs("old"), true, nil)})
	for _, configs := range []string{"[a.ign]", `["*.bu", "*.ign"]`, `["*.{bu,ign}"]`} {
		repository, faults := load(t, withConfigs(current, configs))
		require.Empty(t, faults.Strings(), configs)
		assert.Equal(t, idOf(t, files{"a.bu": source}, "[.]"), repository.Pools[0].Config.ID, configs)

		_, faults = load(t, withConfigs(stale, configs))
		assertFault(t, faults, "a.ign:1", "a.ign is stale: it differs from its source a.bu in the file /order")
	}
	mustLoad(t, withConfigs(stale.with(files{".simmerignore": "a.bu"}), "[a.ign]"))
	mustLoad(t, withConfigs(stale, "[a.bu]"))
}

func TestPlaceholdersAreFilledInEveryDataURL(t *testing.T) {
	source := fcos + `ignition: {security: {tls: {certificate_authorities: [{inline: "${authority}"}]}}}
storage: {luks: [{name: data, device: /dev/vdb, key_file: {inline: "${luks_key}"}}]}
`
	provision := func(name, text string) string {
		f := files{name: text, "pools.yaml": pool("p", "{configs: ["+name+"], vars: {authority: ours}, secrets: [luks_key]}")}
		secret := func(string) ([]byte, error) { return []byte("hush"), nil }
		repository, faults := policy.Load(t.Context(), f.tree(), policy.Options{Secret: secret})
		require.Empty(t, faults.Strings())
		output, _, err := repository.Pools[0].Config.Ignition("n1")
		require.NoError(t, err)
		return string(output)
	}
	got := provision("a.ign", compileButane(t, source, false, nil))
	assert.Equal(t, provision("a.bu", source), got)
	assert.NotContains(t, got, "luks_key")
}
