package policy_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

func suggest(t *testing.T, f files) policy.Suggestion {
	t.Helper()
	suggestion, faults := policy.SuggestPools(f.tree())
	require.Empty(t, faults.Strings())
	return suggestion
}

func named(hostname string) string { return fcos + fileAt("/etc/hostname", hostname) }

func fromLocal(path, local string) string {
	return "storage: {files: [{path: " + path + ", contents: {local: " + local + "}}]}\n"
}

func unitNamed(name string) string {
	return "systemd: {units: [{name: " + name + ".service, mask: true}]}\n"
}

func contentsOf(t *testing.T, p *policy.Pool, path string) string {
	t.Helper()
	entry := p.Config.Lookup(render.Key{Kind: render.KindFile, Name: path})
	require.NotNil(t, entry, path)
	return string(entry.Symbolic().File.Parts[0].Data)
}

func TestSuggestedPoolsFitTheLayout(t *testing.T) {
	ignition := func(text string) string { return runButane(t, text) }
	for name, c := range map[string]struct {
		files   files
		pools   []string
		leftOut []string
	}{
		"one config": {
			files: files{"config.bu": fcos + coreKey("a")},
			pools: []string{"default gives config.bu to every host"}},
		"one machine in parts": {
			files: files{"apps.bu": fcos + unitNamed("a"), "base.bu": fcos + coreKey("a"), "z.bu": named("attic")},
			pools: []string{"default gives apps.bu, base.bu, z.bu to attic"}},
		"a folder each, with its output": {
			files: files{"nas/butane.yaml": named("store") + coreKey("a"), "nas/ignition.ign": ignition(named("old") + coreKey("a")),
				"mini/butane.yaml": fcos + coreKey("a"), "mini/ignition.json": ignition(fcos + coreKey("a"))},
			pools: []string{"mini gives mini/butane.yaml to mini", "nas gives nas/butane.yaml to store"}},
		"a file each, and fragments beside them": {
			files: files{"nas.bu": named("nas.lan"), "router.bu": named("router.lan"), "users.bu": fcos + coreKey("a"), "nas-disks.bu": fcos + unitNamed("a")},
			pools: []string{"nas gives users.bu, nas.bu, nas-disks.bu to nas.lan", "router gives users.bu, router.bu to router.lan"}},
		"a shared folder that the machines override": {
			files: files{"common/users.bu": fcos + coreKey("all"), "hosts/a.bu": named("a") + coreKey("a"), "hosts/b.bu": named("b")},
			pools: []string{"a gives common/users.bu, hosts/a.bu to a", "b gives common/users.bu, hosts/b.bu to b"}},
		"a fragment above the machines": {
			files: files{"users.bu": fcos + coreKey("all"), "hosts/a/config.bu": named("a"), "hosts/b/config.bu": named("b")},
			pools: []string{"a gives users.bu, hosts/a/config.bu to a", "b gives users.bu, hosts/b/config.bu to b"}},
		"each site shares its own": {
			files: files{"x/base.bu": fcos + coreKey("x"), "x/a.bu": named("a"), "y/base.bu": fcos + coreKey("y"), "y/b.bu": named("b")},
			pools: []string{"x gives x/base.bu, x/a.bu to a", "y gives y/base.bu, y/b.bu to b"}},
		"the hostname comes from a shared config": {
			files: files{"base.bu": named(`"${node.name}"`), "a.bu": fcos + coreKey("a"), "b.bu": fcos + coreKey("b")},
			pools: []string{"a gives base.bu, a.bu to a", "b gives base.bu, b.bu to b"}},
		"merged parts, and spare ones": {
			files: files{"host/vm/spec.bu": named("vm") + "ignition: {config: {merge: [{local: host/base/spec.ign}, {local: service/web/spec.ign}]}}",
				"host/base/spec.bu": fcos + coreKey("a"), "host/base/extra.bu": fcos + unitNamed("extra"),
				"service/web/spec.bu": fcos + unitNamed("web"), "service/old/spec.bu": fcos + fromLocal("/a", "gone")},
			pools:   []string{"vm gives host/vm/spec.bu to vm"},
			leftOut: []string{"host/base/extra.bu", "service/old/spec.bu"}},
		"a config beside a machine that merges its parts": {
			files: files{"a.bu": fcos + merges("parts/base.ign"), "parts/base.bu": fcos + coreKey("a"), "draft.bu": fcos + unitNamed("a"), "b/b.bu": named("b")},
			pools: []string{"a gives a.bu to a", "b gives b/b.bu to b"}, leftOut: []string{"draft.bu"}},
		"a deep mirrored tree with a namesake": {
			files: files{"a.bu": named("a") + merges("ign/x/y/m.ign"), "ign/x/y/m.ign": ignition(fcos + unitNamed("a") + coreKey("a")),
				"bu/x/y/m.bu": fcos + unitNamed("a") + coreKey("a"), "bu/x/m.bu": fcos + unitNamed("a")},
			pools: []string{"default gives a.bu to a"}, leftOut: []string{"bu/x/m.bu"}},
		"one machine with parts in folders": {
			files: files{"host.bu": named("h"), "base/users.bu": fcos + coreKey("a"), "apps/web.bu": fcos + unitNamed("a"), "old/db.bu": fcos + unitNamed("b")},
			pools: []string{"default gives base/users.bu, apps/web.bu, host.bu to h"}, leftOut: []string{"old/db.bu"}},
		"outputs in a mirrored tree": {
			files: files{"butane/db.bu": named("db") + merges("ignition/motd/db.ign"), "butane/web.bu": named("web"),
				"butane/motd/db.bu": fcos + unitNamed("a"), "ignition/motd/db.ign": ignition(fcos + unitNamed("a")), "ignition/web.ign": ignition(named("web"))},
			pools: []string{"db gives butane/db.bu to db", "web gives butane/web.bu to web"}},
		"only Ignition": {
			files: files{"out/a.ign": ignition(named("a.lan")), "out/b.json": ignition(named("b.lan")), "package.json": "{}",
				"host.bu.j2": fcos + "{% for u in users %}", "out/old.ign": `{"ignition": {"version": "2.2.0"}}`},
			pools:   []string{"a gives out/a.ign to a.lan", "b gives out/b.json to b.lan"},
			leftOut: []string{"host.bu.j2", "out/old.ign"}},
		"Ignition made from a simple template": {
			files: files{"host.bu.tmpl": named(`"${name}"`), "a.ign": ignition(named("a")), "b.ign": ignition(named("b"))},
			pools: []string{"a gives a.ign to a", "b gives b.ign to b"}},
		"one machine in Butane, one in Ignition": {
			files: files{"a/config.bu": named("a"), "b/config.ign": ignition(named("b"))},
			pools: []string{"a gives a/config.bu to a", "b gives b/config.ign to b"}},
		"a template whose hostname is a placeholder": {
			files: files{"node.yaml.tmpl": named(`"${host}"`)},
			pools: []string{"default gives node.yaml.tmpl to every host"}},
	} {
		t.Run(name, func(t *testing.T) {
			suggestion := suggest(t, c.files)
			assert.Equal(t, c.pools, suggestion.Pools)
			var leftOut []string
			for _, note := range suggestion.LeftOut {
				leftOut = append(leftOut, note.Position.File)
			}
			assert.Equal(t, c.leftOut, leftOut)
			assert.Empty(t, suggestion.Steps.Of(diag.Error).Strings())
			assert.Equal(t, len(c.pools), strings.Count(suggestion.Text, "budget: machines\n"))

			written := c.files.with(files{suggestion.File: suggestion.Text})
			assert.Len(t, mustLoad(t, written).Pools, len(c.pools))
			assert.NotNil(t, suggest(t, written).Declared)
		})
	}
}

func TestSuggestedPoolKeepsTheImpliedConfig(t *testing.T) {
	f := files{"apps.bu": fcos + "kernel_arguments: {should_exist: [a]}", "base.bu": named("attic") + "kernel_arguments: {should_exist: [b]}"}
	assert.Equal(t, onlyPool(t, f).Config.ID, onlyPool(t, f.with(files{"pools.yaml": suggest(t, f).Text})).Config.ID)
}

func TestSuggestedFilesDir(t *testing.T) {
	config := fcos + fromLocal("/a", "etc/a")
	two := fcos + "storage: {files: [{path: /a, contents: {local: a}}, {path: /b, contents: {local: b}}]}"
	for name, f := range map[string]files{
		"beside the config":     {"m/c.bu": config, "m/etc/a": "right", "etc/a": "wrong"},
		"at the top":            {"m/c.bu": config, "etc/a": "right"},
		"in another folder":     {"m/c.bu": config, "inc/etc/a": "right"},
		"named for the machine": {"hosts/nas.bu": config, "files/attic/etc/a": "wrong", "files/nas/etc/a": "right"},
		"as the Makefile says":  {"c.bu": config, "etc/a": "wrong", "files/etc/a": "right", "Makefile": "all:\n\tbutane -pd files c.bu > c.ign\n"},
		"where all of them are": {"m/c.bu": two, "m/a": "wrong", "a": "right", "b": "b"},
		"in two places":         {"m/c.bu": two, "m/a": "right", "b": "b"},
		"for a merged config":   {"m/c.bu": fcos + merges("parts/p.ign"), "parts/p.bu": config, "etc/a": "right"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, "right", contentsOf(t, onlyPool(t, f.with(files{"pools.yaml": suggest(t, f).Text})), "/a"))
		})
	}
}

var emptyVar = regexp.MustCompile(`(?m)^    (\w+): #`)

func TestSuggestedValues(t *testing.T) {
	f := files{
		".env.example": "IMAGE_TAG=example\n",
		"m.bu": fcos + `passwd: {users: [{name: core, ssh_authorized_keys: ["${SSH_KEY}"], password_hash: "${CORE}"}]}
systemd:
  units:
  - {name: a.service, contents: "[Service]\nEnvironmentFile=/etc/by-hand\nExecStart=/a ${BY_HAND} ${IMAGE_TAG}"}
  - {name: b.service, contents: "[Service]\nEnvironment=OWN=1\nExecStart=/b ${OWN} ${PORT} ${MAINPID}"}
storage:
  trees: [{local: tree, path: /etc}]
  files:
  - {path: /etc/net, contents: {inline: "address=${address}"}}
  - {path: /etc/app.env, contents: {local: app.env}}
  - {path: /opt/run, contents: {inline: "#!/bin/sh\necho ${from_caller}"}}
`,
		"app.env":        "DB_PASSWORD=${DB_PASSWORD}\n",
		"tree/app.conf":  "listen ${address} ${api_token}",
		"tree/backup.sh": "dump ${DB_PASSWORD}",
		"tree/site.conf": "set $root /srv;\nroot ${root};",
		"tree/own.conf":  "${FILLED_BY_THE_APP}",
	}
	suggestion := suggest(t, f)
	assert.Equal(t, []string{
		"pools.yaml: fill in the vars of default: SSH_KEY, IMAGE_TAG, PORT, address",
		"pools.yaml: put the secrets of default (CORE, api_token, DB_PASSWORD) in --secrets-dir, or in a SOPS file under secretFiles and delete them from `secrets`",
		"tree/own.conf: check that a program on the node fills its ${...}, or else declare those and list it in templates",
	}, suggestion.Steps.Strings())

	// No commit with an empty var loads, whichever is the last to be filled in.
	for _, empty := range emptyVar.FindAllStringSubmatch(suggestion.Text, -1) {
		others := emptyVar.ReplaceAllStringFunc(suggestion.Text, func(line string) string {
			if line == empty[0] {
				return line
			}
			return strings.Replace(line, "#", "x #", 1)
		})
		repository, faults := load(t, f.with(files{"pools.yaml": others}))
		assert.Nil(t, repository)
		assert.Contains(t, strings.Join(faults.Strings(), "\n"), `"`+empty[1]+`" has no value`)
	}

	p := onlyPool(t, f.with(files{"pools.yaml": emptyVar.ReplaceAllString(suggestion.Text, "    $1: filled #")}))
	assert.Equal(t, "listen filled ${api_token}", contentsOf(t, p, "/etc/app.conf"))
	assert.Equal(t, []string{"api_token"}, p.Config.Lookup(render.Key{Kind: render.KindFile, Name: "/etc/app.conf"}).Placeholders())
	assert.Equal(t, []string{"DB_PASSWORD"}, p.Config.Lookup(render.Key{Kind: render.KindFile, Name: "/etc/app.env"}).Placeholders())
	assert.Empty(t, p.Config.Lookup(render.Key{Kind: render.KindFile, Name: "/etc/backup.sh"}).Placeholders(), "it gets that from its environment")
	assert.Equal(t, "${FILLED_BY_THE_APP}", contentsOf(t, p, "/etc/own.conf"))
}

func TestSuggestedStepsForPiecesThatAScriptJoins(t *testing.T) {
	f := files{
		"vars.example": "SITE=\n",
		"common.bu":    fcos + "passwd:\n  users:\n  - name: core\n    ssh_authorized_keys:\n    - %%SSH_KEY%%\n" + fromLocal("/site", "site.conf"),
		"a.bu":         "  - {path: /etc/hostname, contents: {inline: a}}\n  - {path: /key, contents: {local: tls/key.pem}}\n",
		"b.bu":         "  - {path: /etc/hostname, contents: {inline: b-%%NUMBER%%}}\n",
		"in/site.conf": "\nsite = %%SITE%%",
	}
	suggestion := suggest(t, f)
	assert.Equal(t, []string{"a gives common.bu, a.bu to a", "b gives common.bu, b.bu to b"}, suggestion.Pools)
	steps := strings.Join(suggestion.Steps.Strings(), "\n")
	for _, want := range []string{
		"a.bu:1: make this piece a config", "a.bu:2:36: tls/key.pem is not in git", "common.bu:7: write ${SSH_KEY} for %%SSH_KEY%%",
		"in/site.conf:2: write ${SITE} for %%SITE%%", "fill in the vars of b: SSH_KEY, SITE, NUMBER", "nodes of b, which are named b-%%NUMBER%%", "take `paused` out of b",
	} {
		assert.Contains(t, steps, want)
	}
	assert.Contains(t, suggestion.Text, "  filesDir: in\n  templates: [in/site.conf]\n")
	assert.Equal(t, 2, strings.Count(suggestion.Text, "paused: true"), "the loader cannot tell that %%SITE%% is unfilled")
}

func TestNoPoolIsSuggestedOnAGuess(t *testing.T) {
	for name, broken := range map[string]files{
		"a config that may merge the others": {"host.bu": fcos + "ignition: {"},
		"a Pool with a typo":                 {"pool.yaml": "apiVersion: simmer.dev/v1\nkind: Pool\nspec: {"},
	} {
		suggestion, faults := policy.SuggestPools(broken.with(files{"a.bu": named("a")}).tree())
		assert.Empty(t, suggestion.Text, name)
		assert.True(t, faults.HasErrors(), name)
	}
	assert.NotNil(t, suggest(t, files{"a.bu": openShift("a", "worker")}).Declared)

	many := files{}
	for i := range 150 {
		many[fmt.Sprintf("host%d.bu", i)] = named(fmt.Sprint("host", i))
		many[fmt.Sprintf("unit%d.bu", i)] = fcos + unitNamed(fmt.Sprint("unit", i))
	}
	_, faults := policy.SuggestPools(many.tree())
	assertFault(t, faults, "", "write them by hand")

	gone := suggest(t, files{"a.bu": named("a") + merges("build/base.ign"), "src/base.bu": fcos + coreKey("a")})
	assert.Equal(t, []string{"default gives a.bu to a"}, gone.Pools)
	assert.Contains(t, gone.Steps.Strings()[0], "merge its source src/base.bu")
}

func TestAMachineIsNotGivenTheSOPSFileOfAnother(t *testing.T) {
	for _, c := range []struct {
		dns, nas, sops string
		takers         int
	}{
		{"dns/dns.bu", "nas/nas.bu", "dns/secrets.sops.yaml", 1},
		{"dns/config.bu", "nas/config.bu", "dns/secrets/all.yaml", 1},
		{"dns.bu", "nas.bu", "dns.sops.yaml", 1},
		{"hosts/dns.bu", "hosts/nas.bu", "secrets/prod-dns.yaml", 1},
		{"dns/dns.bu", "nas/nas.bu", "secrets.sops.yaml", 2},
		{"dns/dns.bu", "nas/nas.bu", "common/secrets.sops.yaml", 2},
		{"hosts/dns.bu", "hosts/nas.bu", "hosts/secrets.sops.yaml", 2},
	} {
		config := fcos + fileAt("/a", `"${token}"`)
		pools := strings.Split(suggest(t, files{c.dns: config, c.nas: config, c.sops: sopsFile(t, "secrets.yaml")}).Text, "---\n")
		require.Len(t, pools, 2)
		assert.Contains(t, pools[0], "secretFiles: ["+c.sops+"]", c)
		assert.Equal(t, c.takers == 2, strings.Contains(pools[1], "secretFiles"), c)
		assert.Equal(t, c.takers == 1, strings.Contains(pools[1], "secrets:\n    - token"), c)
	}
}
