package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const (
	butaneHeader = "variant: fcos\nversion: 1.6.0\n"
	usesTool     = butaneHeader + "storage: {files: [{path: /etc/tool, contents: {local: data/tool.bin}}]}\n"
	usesTree     = butaneHeader + "storage: {trees: [{local: data, path: /etc/data}]}\n"
	lfsPointer   = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393\nsize 4\n"
)

func with(base, more files) files {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

// readersRefuse requires each command that reads the working tree to fail, and to say all the words.
func (w *world) readersRefuse(words ...string) {
	w.t.Helper()
	for _, command := range [][]string{{"validate"}, {"render"}, {"plan", "--base", "HEAD"}, {"approve", "--base", "HEAD"}} {
		output := simmer(w.t, 1, append(command, w.Work)...).Output()
		for _, word := range words {
			assert.Contains(w.t, output, word, command[0])
		}
	}
}

// runRefuses requires the loop to fail, to say all the words, and to touch no node.
func (w *world) runRefuses(words ...string) {
	w.t.Helper()
	before := w.actions("n1")
	output := w.once(1).Output()
	for _, word := range words {
		assert.Contains(w.t, output, word, "run")
	}
	assert.Equal(w.t, before, w.actions("n1"))
}

// allAgree requires validate --strict and the loop to pass, with the same config.
func (w *world) allAgree() {
	w.t.Helper()
	id := regexp.MustCompile(`rendered-\S+`).FindString(simmer(w.t, 0, "validate", "--strict", w.Work).Output())
	w.once(0)
	assert.Equal(w.t, id, w.committedPlan().Pools[0].Config)
}

// moveToSubmodule leaves the folder's files on disk as they were.
func (w *world) moveToSubmodule(folder string) {
	other := gitbed.New(w.t)
	require.NoError(w.t, os.CopyFS(other.Work, os.DirFS(filepath.Join(w.Work, folder))))
	other.Commit("Move here", nil)
	w.WorkGit("rm", "-rq", folder)
	w.WorkGit("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", other.URL, folder)
}

func TestASubmoduleThatAConfigReachesIsRefused(t *testing.T) {
	t.Parallel()
	base := files{"a.bu": fcos("/etc/a", "a"), "data/b.bu": fcos("/etc/b", "b"), "data/tool.bin": "tool"}
	onlyA := pool("p", "configs: [a.bu]")
	for name, more := range map[string]files{
		"any depth":     {"pools.yaml": pool("p", "configs: ['**/*.bu']")},
		"glob":          {"pools.yaml": pool("p", "configs: [a.bu, data/*.bu]")},
		"folder":        {"pools.yaml": pool("p", "configs: [a.bu, data]")},
		"implied pool":  {"a.bu": butaneHeader + "ignition: {config: {merge: [{local: x.ign}]}}\n", "x.bu": butaneHeader, "data/b.bu": "", ".keep": "x"},
		"roles":         {"a.bu": chrony("a"), "data/b.bu": strings.Replace(chrony("b"), "99-", "98-", 1)},
		"local":         {"pools.yaml": onlyA, "a.bu": usesTool},
		"tree":          {"pools.yaml": onlyA, "a.bu": usesTree},
		"below a tree":  {"pools.yaml": onlyA, "a.bu": butaneHeader + "storage: {trees: [{local: ., path: /etc/all}]}\n"},
		"kustomization": {"pools.yaml": onlyA, "kustomization.yaml": "resources: [data, pools.yaml]", "data/kustomization.yaml": "resources: []"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1")
			first := with(base, more)
			maps.DeleteFunc(first, func(_, text string) bool { return text == "" })
			w.Commit("Start", first)
			w.once(0)
			w.moveToSubmodule("data")
			w.readersRefuse("data is a submodule")
			w.Commit("Move", nil)
			w.runRefuses("data is a submodule")
			w.WorkGit("submodule", "deinit", "--quiet", "--force", "data")
			assert.Contains(t, simmer(t, 1, "validate", w.Work).Output(), "data is a submodule")
		})
	}
}

func TestANestedRepositoryIsASubmodule(t *testing.T) {
	w := newWorld(t, "n1")
	w.Commit("Start", files{"pools.yaml": pool("p", "configs: ['**/*.bu']"), "a.bu": fcos("/etc/a", "a")})
	other := gitbed.New(t)
	other.Commit("Start", files{"b.bu": fcos("/etc/b", "b")})
	w.WorkGit("clone", "--quiet", other.URL, "common")
	w.readersRefuse("common is a submodule or a nested repository")
	w.Commit("Add", nil)
	w.runRefuses("common is a submodule or a nested repository")
}

func TestASubmoduleThatNothingReachesIsNoFault(t *testing.T) {
	t.Parallel()
	for name, more := range map[string]files{
		"beside the globs": {"pools.yaml": pool("p", "configs: ['*.bu']")},
		"ignored":          {"pools.yaml": pool("p", "configs: ['**/*.bu']"), ".simmerignore": "theme.d/\n"},
		"ignored, no Pool": {".simmerignore": "/vendor\n"},
		"ignored resource": {
			"pools.yaml": pool("p", "configs: ['**/*.bu']"), ".simmerignore": "theme.d/\n",
			"kustomization.yaml": "resources: [pools.yaml, vendor/theme.d]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1")
			w.Commit("Start", with(more, files{"a.bu": fcos("/etc/a", "a"), "vendor/theme.d/broken.bu": "broken"}))
			w.moveToSubmodule("vendor/theme.d")
			w.Commit("Move", nil)
			w.allAgree()
		})
	}
}

// useFilter sets up a filter that stores one text, and checks out another.
func (w *world) useFilter(name, stored, checkedOut string) {
	for command, text := range map[string]string{"clean": stored, "smudge": checkedOut} {
		file := filepath.Join(w.t.TempDir(), command)
		writeFile(w.t, file, text)
		w.WorkGit("config", "filter."+name+"."+command, "cat >/dev/null; cat "+file)
	}
}

func TestAFilteredFileIsRefused(t *testing.T) {
	t.Parallel()
	pools := pool("p", "configs: [a.bu]")
	for name, c := range map[string]struct{ config, file, filter, stored, cause string }{
		"local":     {usesTool, "data/tool.bin", "lfs", lfsPointer, "remote source with a hash"},
		"tree":      {usesTree, "data/tool.bin", "lfs", lfsPointer, "Git LFS"},
		"Pool":      {usesTool, "pools.yaml", "lfs", lfsPointer, "Git LFS"},
		"Butane":    {usesTool, "a.bu", "lfs", lfsPointer, "Git LFS"},
		"git-crypt": {usesTool, "data/tool.bin", "git-crypt", "\x00GITCRYPT\x00secret", "filter git-crypt"},
		"any other": {usesTool, "pools.yaml", "crypt", "U2FsdGVk", "filter crypt"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1")
			first := files{"pools.yaml": pools, "a.bu": c.config, "data/tool.bin": "tool"}
			w.Commit("Start", first)
			w.once(0)
			w.edit(".gitattributes", c.file+" filter="+c.filter+" -text\n")
			w.readersRefuse(c.file, c.cause)

			w.useFilter(c.filter, c.stored, first[c.file])
			w.WorkGit("add", "--renormalize", ".")
			w.Commit("Filter", nil)
			require.Equal(t, strings.TrimSpace(c.stored), w.Git("show", "main:"+c.file))
			w.runRefuses(c.file, c.cause)
			assert.Contains(t, simmer(t, 1, "validate", w.Work).Output(), c.cause)
			assert.Contains(t, simmer(t, 1, "validate", w.clone()).Output(), c.cause, "in a clone without the filter")
		})
	}
}

func TestAPointerIsRefusedWithoutItsAttribute(t *testing.T) {
	w := newWorld(t, "n1")
	w.Commit("Start", files{"a.bu": usesTool, "data/tool.bin": lfsPointer})
	w.readersRefuse("Git LFS")
	w.runRefuses("Git LFS")
}

func TestFiltersThatChangeNothingOfOursAreNoFault(t *testing.T) {
	w := newWorld(t, "n1")
	w.Commit("Start", files{
		".gitattributes": "*.png filter=lfs\n*.bin filter=lfs\nsecret.* filter=git-crypt\n", ".simmerignore": "secret.yaml\n",
		"a.bu": usesTool, "data/tool.bin": "never migrated", "logo.png": lfsPointer, "secret.yaml": "\x00GITCRYPT\x00", "secret.key": "\x00GITCRYPT\x00",
	})
	w.allAgree()
	assert.Equal(t, "never migrated", w.file("n1", "/etc/tool"))
}

// clone makes another clone, with more arguments for git clone.
func (w *world) clone(more ...string) string {
	dir := filepath.Join(w.t.TempDir(), "clone")
	w.Git("config", "uploadpack.allowFilter", "true")
	w.WorkGit(append([]string{"clone", "--quiet", "file://" + w.URL, dir}, more...)...)
	return dir
}

func TestEveryKindOfCloneIsReadAsItsCommit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		attributes string
		arguments  []string
	}{
		"autocrlf":    {arguments: []string{"-c", "core.autocrlf=true"}},
		"eol":         {attributes: "* text eol=crlf"},
		"ident":       {attributes: "*.conf ident"},
		"encoding":    {attributes: "*.conf working-tree-encoding=UTF-16LE"},
		"no modes":    {arguments: []string{"-c", "core.fileMode=false"}},
		"no symlinks": {arguments: []string{"-c", "core.symlinks=false"}},
		"sparse":      {arguments: []string{"--sparse"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1")
			w.edit("data/run.sh", "#!/bin/sh\n")
			require.NoError(t, os.Chmod(filepath.Join(w.Work, "data/run.sh"), 0o755))
			require.NoError(t, os.Symlink("run.sh", filepath.Join(w.Work, "data/link")))
			w.Commit("Start", files{"pools.yaml": pool("p", "configs: ['*.bu']"), "a.bu": usesTree, "data/app.conf": "# $Id$\nkey\n"})
			w.edit(".gitattributes", c.attributes+"\n")
			w.WorkGit("add", ".gitattributes")
			w.WorkGit("commit", "--quiet", "--message", "Attributes")
			w.WorkGit("push", "--quiet", "origin", "main")
			w.once(0)

			w.Work = w.clone(c.arguments...)
			if name == "no modes" {
				require.NoError(t, os.Chmod(filepath.Join(w.Work, "data/run.sh"), 0o644))
			}
			require.NoError(t, os.MkdirAll(filepath.Join(w.Work, "data/empty"), 0o755))
			simmer(t, 0, "plan", w.Work, "--base", "HEAD", "--detailed-exitcode")

			w.edit("b.bu", fcos("/etc/b", "b"))
			simmer(t, 0, "approve", w.Work, "--base", "HEAD")
			w.WorkGit("add", "--sparse", "b.bu", ".simmer")
			w.Commit("Change", nil)
			w.once(0, "--require-approval", "none")
			assert.Equal(t, "b", w.file("n1", "/etc/b"))
		})
	}
}

func TestAMissingObjectIsNoBrokenBase(t *testing.T) {
	t.Parallel()
	for _, filter := range []string{"blob:none", "tree:0"} {
		t.Run(filter, func(t *testing.T) {
			w := newWorld(t)
			w.Commit("Start", files{"a.bu": fcos("/etc/a", "1")})
			w.Commit("Change", files{"a.bu": fcos("/etc/a", "2")})
			w.WorkGit("checkout", "--quiet", "-b", "topic")
			w.WorkGit("revert", "--no-edit", "HEAD")
			w.WorkGit("push", "--quiet", "origin", "topic")

			w.Work = w.clone("--filter="+filter, "--branch=topic")
			gate := []string{"plan", w.Work, "--base", "origin/main", "--max-disruption", "none"}
			advice := regexp.MustCompile(`run git (fetch [^,]+),`).FindStringSubmatch(simmer(t, 1, gate...).Output())
			require.NotNil(t, advice)
			w.WorkGit(strings.Fields(advice[1])...)
			simmer(t, 3, gate...)
		})
	}
}

func TestABrokenBaseAtTheEdgeOfAShallowCloneSaysWhatToFetch(t *testing.T) {
	w := newWorld(t)
	w.Commit("Start", files{"a.bu": fcos("/etc/a", "1")})
	w.Commit("Break", files{"a.bu": "broken"})
	w.Work = w.clone("--depth=1")
	w.edit("a.bu", fcos("/etc/a", "1"))
	assert.Contains(t, simmer(t, 1, "plan", w.Work, "--base", "HEAD").Output(), "git fetch --unshallow")
	w.WorkGit("fetch", "--quiet", "--unshallow")
	simmer(t, 0, "plan", w.Work, "--base", "HEAD", "--detailed-exitcode")
}

func TestASHA256CheckoutNamesItsCause(t *testing.T) {
	w := newWorld(t)
	dir := t.TempDir()
	w.WorkGit("init", "--quiet", "--object-format=sha256", dir)
	w.Work = dir
	w.edit("a.bu", fcos("/etc/a", "1"))
	w.readersRefuse("SHA-256")
}

func TestAllSayThatGitIgnoresAFile(t *testing.T) {
	t.Parallel()
	for name, more := range map[string]files{
		"local":         {"a.bu": usesTool, ".gitignore": "*.bin\n"},
		"folder":        {"a.bu": usesTool, ".gitignore": "/data/\n"},
		"tree":          {"a.bu": usesTree, ".gitignore": "data/\n"},
		"all of a tree": {"a.bu": usesTree, ".gitignore": "data/*\n"},
		"merged":        {"a.bu": butaneHeader + "ignition: {config: {merge: [{local: x.ign}]}}\n", "x.ign": "{}", ".gitignore": "*.ign\n"},
		"config":        {"a.bu": butaneHeader, "pools.yaml": pool("p", "configs: [a.bu]"), ".gitignore": "a.bu\n"},
		"resource":      {"kustomization.yaml": "resources: [x.yaml]", "x.yaml": "{}", ".gitignore": "x.yaml\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1")
			w.Commit("Start", with(more, files{"data/tool.bin": "tool"}))
			w.readersRefuse("git ignores it")
			w.runRefuses("git ignores it")
		})
	}
}

func TestTheUsersOwnIgnoreFileCounts(t *testing.T) {
	w := newWorld(t)
	w.edit("a.bu", usesTool)
	w.edit("data/tool.bin", "tool")
	config := t.TempDir()
	writeFile(t, filepath.Join(config, "git", "ignore"), "*.bin\n")
	environment := []string{"HOME=" + config, "XDG_CONFIG_HOME=" + config}
	assert.Contains(t, testbed.StartSimmer(t, environment, "validate", w.Work).Wait(1).Output(), "git ignores it")
}

func TestIgnoredBuildOutputIsNoFault(t *testing.T) {
	w := newWorld(t, "n1")
	w.Commit("Start", files{
		".gitignore": "*.ign\n.DS_Store\n", "data/tool.bin": "tool", "data/.DS_Store": "junk",
		"a.bu": usesTree + "ignition: {config: {merge: [{local: x.ign}]}}\n", "x.bu": fcos("/etc/x", "new"), "x.ign": "stale",
	})
	w.allAgree()
	assert.Equal(t, "new", w.file("n1", "/etc/x"))
}

func TestPlanOfThePoolThatMakesARepositoryLoad(t *testing.T) {
	w := newWorld(t)
	for i := range 2 {
		w.Commit("No Pool", files{"nas/a.bu": fcos("/etc/a", fmt.Sprint(i)), "router/a.bu": fcos("/etc/a", "router")})
	}
	w.edit("pools.yaml", pool("nas", "configs: [nas]", "nodes: [nas]")+pool("router", "configs: [router]", "nodes: [router]"))
	planned := parsePlan(t, simmer(t, 0, "plan", w.Work, "--base", "HEAD", "-o", "json").Stdout.String())
	assert.Equal(t, disruption.LevelReboot, planned.Disruption)
	assert.Contains(t, strings.Join(planned.Warnings, "\n"), "everything counts as new")
}

func TestALivePlanOfAFolderWithNoPoolIsAnError(t *testing.T) {
	w := newWorld(t, "n1")
	assert.Contains(t, simmer(t, 1, "plan", t.TempDir(), "--fleet", "sandbox:"+w.nodes).Output(), "has no pool")
}
