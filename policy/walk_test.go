package policy_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
)

func TestExtensionsMatchInAnyCase(t *testing.T) {
	p := onlyPool(t, files{
		"pools.YAML": pool("p", "{configs: [c]}"), "unused.bu": fcos + fileAt("/etc/unused", "x"),
		"c/a.BU": fcos + fileAt("/etc/a", "x"), "c/b.Yml": fcos + fileAt("/etc/b", "x"), "c/c.Butane": fcos + fileAt("/etc/c", "x"),
	})
	assert.Equal(t, "p", p.Name)
	assert.Equal(t, "/etc/a /etc/b /etc/c", entryNames(p))
}

func TestSymlinkedFoldersAreFollowed(t *testing.T) {
	shared := fcos + "storage: {files: [{path: /etc/shared, contents: {local: text}}]}"
	for name, f := range map[string]files{
		"below a glob":       {"p.yaml": pool("p", "{configs: ['web/**/*.bu']}"), "web/common": "-> ../lib", "lib/s.bu": shared, "lib/text": "x"},
		"below a folder":     {"p.yaml": pool("p", "{configs: [web]}"), "web/common": "-> ../lib", "lib/s.bu": shared, "lib/text": "x"},
		"matched twice":      {"p.yaml": pool("p", "{configs: ['**/*.bu']}"), "web": "-> lib", "lib/s.bu": shared, "lib/text": "x"},
		"to a hidden folder": {"p.yaml": pool("p", "{configs: [web/*.bu]}"), "web": "-> .lib", ".lib/s.bu": shared, ".lib/text": "x"},
		"to an ignored one":  {"p.yaml": pool("p", "{configs: [web]}"), ".simmerignore": "/lib/", "web": "-> lib", "lib/s.bu": shared, "lib/text": "x"},
		"through two links":  {"p.yaml": pool("p", "{configs: [web]}"), "web/a": "-> ../.b", ".b/c": "-> ../.lib", ".lib/s.bu": shared, ".lib/text": "x"},
		"with no Pool":       {"web": "-> .lib", ".lib/s.bu": shared, ".lib/text": "x"},
		"with the Pool":      {"web": "-> .lib", ".lib/p.yaml": pool("p", "{configs: [web]}"), ".lib/s.bu": shared, ".lib/text": "x"},
		"a file is ignored": {
			"p.yaml": pool("p", "{configs: [web]}"), ".simmerignore": "/lib/old.bu", "web/common": "-> ../lib",
			"lib/s.bu": shared, "lib/text": "x", "lib/old.bu": fcos + fileAt("/etc/old", "x"),
		},
		"in a kustomization": {
			"kustomization.yaml": "resources: [p.yaml]", "p.yaml": pool("p", "{configs: [web]}"),
			"web/common": "-> ../lib/x/y", "lib/x/y/s.bu": shared, "lib/x/y/text": "x",
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, "/etc/shared", entryNames(onlyPool(t, f)))
		})
	}
}

func TestASymlinkedFolderKeepsTheOrderOfMerging(t *testing.T) {
	f := files{"p.yaml": pool("p", "{configs: ['**/*.bu']}"), "m/a.bu": fcos + fileAt("/etc/a", "m"), "z/a.bu": fcos + fileAt("/etc/a", "z")}
	want := onlyPool(t, f).Config.ID
	f["a"] = "-> z"
	assert.Equal(t, want, onlyPool(t, f).Config.ID)
}

func TestALinkThatCannotBeFollowedIsAFaultOnlyWhereAPoolLooks(t *testing.T) {
	for name, c := range map[string]struct {
		links   files
		message string
	}{
		"out of the tree": {files{"d/link": "-> ../../elsewhere"}, "leads out"},
		"absolute":        {files{"d/link": "-> /elsewhere"}, "leads out"},
		"to itself":       {files{"d/link": "-> link"}, "loop"},
		"to its parent":   {files{"d/link": "-> .."}, "loop"},
		"there and back":  {files{"d/link": "-> ../.e", ".e/back": "-> ../d"}, "loop"},
	} {
		with := func(more files) diag.List {
			f := files{"a.bu": fcos}
			maps.Copy(f, c.links)
			maps.Copy(f, more)
			_, faults := load(t, f)
			return faults
		}
		t.Run(name, func(t *testing.T) {
			for _, configs := range []string{"[.]", "[a.bu, d]", "['**/*.bu']", "[a.bu, 'd/**']", "['{a.bu,d/**/*.bu}']"} {
				assertFault(t, with(files{"p.yaml": pool("p", "{configs: "+configs+"}")}), "p.yaml:4", c.message)
			}
			faults := with(nil)
			require.Len(t, faults, 1)
			assert.Contains(t, faults[0].String(), "d/link")
			assert.Contains(t, faults[0].Message, c.message)

			assert.Empty(t, with(files{"p.yaml": pool("p", "{configs: ['*.bu']}")}))
			assert.Empty(t, with(files{".simmerignore": "link/"}))
			assert.Empty(t, with(files{"a.bu": fcos + "storage: {trees: [{local: d, path: /etc}]}", ".simmerignore": "back"}))
		})
	}
}

func TestADanglingLinkIsAFaultOnlyIfItMayHaveHeldConfigs(t *testing.T) {
	f := files{
		"p.yaml": pool("p", "{configs: [web]}"), "web/a.bu": fcos + fileAt("/etc/a", "x"),
		"web/README.md": "-> ../gone.md", "web/result": "-> gone", "elsewhere": "-> gone",
	}
	assert.Equal(t, "/etc/a", entryNames(onlyPool(t, f)))

	f["web/common"] = "-> ../gone"
	repository, faults := load(t, f)
	assert.Nil(t, repository)
	assert.Contains(t, faults.Of(diag.Error)[0].Message, "web/common: this symlink leads to a path that no commit holds")
}

func TestAnEncryptedLocalFileIsRefused(t *testing.T) {
	const value = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"
	uses := []string{
		"storage: {files: [{path: /etc/a, contents: {local: d/x}}]}",
		"storage: {files: [{path: /etc/a, append: [{local: d/x}]}]}",
		"storage: {trees: [{local: d, path: /etc}]}",
		"systemd: {units: [{name: a.service, contents_local: d/x}]}",
		"passwd: {users: [{name: core, ssh_authorized_keys_local: [d/x]}]}",
	}
	for _, text := range []string{
		"key: " + value + "\nsops:\n    mac: " + value + "\n    version: 3.9.0\n",
		"{\n\t\"data\": \"" + value + "\",\n\t\"sops\": {\n\t\t\"mac\": \"" + value + "\"\n\t}\n}",
		`{"data":"` + value + `","sops":{"mac":"` + value + `"}}`,
		"KEY=" + value + "\r\nsops_mac=" + value + "\r\n",
		"[app]\nkey = " + value + "\n\n[sops]\nmac     = " + value + "\n",
	} {
		for _, use := range uses {
			_, faults := load(t, files{"a.bu": fcos + use, "d/x": text})
			assertFault(t, faults, "a.bu:3", "SOPS")
		}
	}
	mustLoad(t, files{"a.bu": fcos + uses[0], "d/x": "grep -q 'ENC[AES256_GCM,' secrets.yaml && sops -d secrets.yaml\n"})
}
