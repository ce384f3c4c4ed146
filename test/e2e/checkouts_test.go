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
	"github.com/simmer-gitops/simmer/test/testbed/driver"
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
func (s *sandbox) readersRefuse(words ...string) {
	s.t.Helper()
	for _, command := range [][]string{{"validate"}, {"render"}, {"plan", "--base", "HEAD"}, {"approve", "--base", "HEAD"}} {
		output := simmer(s.t, 1, append(command, s.Work)...).Output()
		for _, word := range words {
			assert.Contains(s.t, output, word, command[0])
		}
	}
}

// runRefuses requires the loop to fail, to say all the words, and to touch no node.
func (s *sandbox) runRefuses(words ...string) {
	s.t.Helper()
	before := s.Actions("n1")
	output := s.Once(1).Output()
	for _, word := range words {
		assert.Contains(s.t, output, word, "run")
	}
	assert.Equal(s.t, before, s.Actions("n1"))
}

// allAgree requires validate --strict and the loop to pass, with the same config.
func (s *sandbox) allAgree() {
	s.t.Helper()
	id := regexp.MustCompile(`rendered-\S+`).FindString(simmer(s.t, 0, "validate", "--strict", s.Work).Output())
	s.Once(0)
	assert.Equal(s.t, id, s.CommittedPlan().Pools[0].Config)
}

// moveToSubmodule leaves the folder's files on disk as they were.
func (s *sandbox) moveToSubmodule(folder string) {
	other := gitbed.New(s.t)
	require.NoError(s.t, os.CopyFS(other.Work, os.DirFS(filepath.Join(s.Work, folder))))
	other.Commit("Move here", nil)
	s.WorkGit("rm", "-rq", folder)
	s.WorkGit("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", other.URL, folder)
}

func TestASubmoduleThatAConfigReachesIsRefused(t *testing.T) {
	testbed.SkipInShort(t, "many runs of Simmer")
	t.Parallel()
	base := files{"a.bu": driver.FCOS("/etc/a", "a"), "data/b.bu": driver.FCOS("/etc/b", "b"), "data/tool.bin": "tool"}
	onlyA := driver.Pool("p", "configs: [a.bu]")
	for name, more := range map[string]files{
		"any depth":     {"pools.yaml": driver.Pool("p", "configs: ['**/*.bu']")},
		"glob":          {"pools.yaml": driver.Pool("p", "configs: [a.bu, data/*.bu]")},
		"folder":        {"pools.yaml": driver.Pool("p", "configs: [a.bu, data]")},
		"implied pool":  {"a.bu": butaneHeader + "ignition: {config: {merge: [{local: x.ign}]}}\n", "x.bu": butaneHeader, "data/b.bu": "", ".keep": "x"},
		"roles":         {"a.bu": chrony("a"), "data/b.bu": strings.Replace(chrony("b"), "99-", "98-", 1)},
		"local":         {"pools.yaml": onlyA, "a.bu": usesTool},
		"tree":          {"pools.yaml": onlyA, "a.bu": usesTree},
		"below a tree":  {"pools.yaml": onlyA, "a.bu": butaneHeader + "storage: {trees: [{local: ., path: /etc/all}]}\n"},
		"kustomization": {"pools.yaml": onlyA, "kustomization.yaml": "resources: [data, pools.yaml]", "data/kustomization.yaml": "resources: []"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t, "n1")
			first := with(base, more)
			maps.DeleteFunc(first, func(_, text string) bool { return text == "" })
			s.Commit("Start", first)
			s.Once(0)
			s.moveToSubmodule("data")
			s.readersRefuse("data is a submodule")
			s.Commit("Move", nil)
			s.runRefuses("data is a submodule")
			s.WorkGit("submodule", "deinit", "--quiet", "--force", "data")
			assert.Contains(t, simmer(t, 1, "validate", s.Work).Output(), "data is a submodule")
		})
	}
}

func TestANestedRepositoryIsASubmodule(t *testing.T) {
	s := newSandbox(t, "n1")
	s.Commit("Start", files{"pools.yaml": driver.Pool("p", "configs: ['**/*.bu']"), "a.bu": driver.FCOS("/etc/a", "a")})
	other := gitbed.New(t)
	other.Commit("Start", files{"b.bu": driver.FCOS("/etc/b", "b")})
	s.WorkGit("clone", "--quiet", other.URL, "common")
	s.readersRefuse("common is a submodule or a nested repository")
	s.Commit("Add", nil)
	s.runRefuses("common is a submodule or a nested repository")
}

func TestASubmoduleThatNothingReachesIsNoFault(t *testing.T) {
	testbed.SkipInShort(t, "many runs of Simmer")
	t.Parallel()
	for name, more := range map[string]files{
		"beside the globs": {"pools.yaml": driver.Pool("p", "configs: ['*.bu']")},
		"ignored":          {"pools.yaml": driver.Pool("p", "configs: ['**/*.bu']"), ".simmerignore": "theme.d/\n"},
		"ignored, no Pool": {".simmerignore": "/vendor\n"},
		"ignored resource": {
			"pools.yaml": driver.Pool("p", "configs: ['**/*.bu']"), ".simmerignore": "theme.d/\n",
			"kustomization.yaml": "resources: [pools.yaml, vendor/theme.d]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t, "n1")
			s.Commit("Start", with(more, files{"a.bu": driver.FCOS("/etc/a", "a"), "vendor/theme.d/broken.bu": "broken"}))
			s.moveToSubmodule("vendor/theme.d")
			s.Commit("Move", nil)
			s.allAgree()
		})
	}
}

// useFilter sets up a filter that stores one text, and checks out another.
func (s *sandbox) useFilter(name, stored, checkedOut string) {
	for command, text := range map[string]string{"clean": stored, "smudge": checkedOut} {
		file := filepath.Join(s.t.TempDir(), command)
		driver.WriteFile(s.t, file, text)
		s.WorkGit("config", "filter."+name+"."+command, "cat >/dev/null; cat "+file)
	}
}

func TestAFilteredFileIsRefused(t *testing.T) {
	testbed.SkipInShort(t, "many runs of Simmer")
	t.Parallel()
	pools := driver.Pool("p", "configs: [a.bu]")
	for name, c := range map[string]struct{ config, file, filter, stored, cause string }{
		"local":     {usesTool, "data/tool.bin", "lfs", lfsPointer, "remote source with a hash"},
		"tree":      {usesTree, "data/tool.bin", "lfs", lfsPointer, "Git LFS"},
		"Pool":      {usesTool, "pools.yaml", "lfs", lfsPointer, "Git LFS"},
		"Butane":    {usesTool, "a.bu", "lfs", lfsPointer, "Git LFS"},
		"git-crypt": {usesTool, "data/tool.bin", "git-crypt", "\x00GITCRYPT\x00secret", "filter git-crypt"},
		"any other": {usesTool, "pools.yaml", "crypt", "U2FsdGVk", "filter crypt"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t, "n1")
			first := files{"pools.yaml": pools, "a.bu": c.config, "data/tool.bin": "tool"}
			s.Commit("Start", first)
			s.Once(0)
			s.Edit(".gitattributes", c.file+" filter="+c.filter+" -text\n")
			s.readersRefuse(c.file, c.cause)

			s.useFilter(c.filter, c.stored, first[c.file])
			s.WorkGit("add", "--renormalize", ".")
			s.Commit("Filter", nil)
			require.Equal(t, strings.TrimSpace(c.stored), s.Git("show", "main:"+c.file))
			s.runRefuses(c.file, c.cause)
			assert.Contains(t, simmer(t, 1, "validate", s.Work).Output(), c.cause)
			assert.Contains(t, simmer(t, 1, "validate", s.clone()).Output(), c.cause, "in a clone without the filter")
		})
	}
}

func TestAPointerIsRefusedWithoutItsAttribute(t *testing.T) {
	s := newSandbox(t, "n1")
	s.Commit("Start", files{"a.bu": usesTool, "data/tool.bin": lfsPointer})
	s.readersRefuse("Git LFS")
	s.runRefuses("Git LFS")
}

func TestFiltersThatChangeNothingOfOursAreNoFault(t *testing.T) {
	s := newSandbox(t, "n1")
	s.Commit("Start", files{
		".gitattributes": "*.png filter=lfs\n*.bin filter=lfs\nsecret.* filter=git-crypt\n", ".simmerignore": "secret.yaml\n",
		"a.bu": usesTool, "data/tool.bin": "never migrated", "logo.png": lfsPointer, "secret.yaml": "\x00GITCRYPT\x00", "secret.key": "\x00GITCRYPT\x00",
	})
	s.allAgree()
	assert.Equal(t, "never migrated", s.File("n1", "/etc/tool"))
}

// clone makes another clone, with more arguments for git clone.
func (s *sandbox) clone(more ...string) string {
	dir := filepath.Join(s.t.TempDir(), "clone")
	s.Git("config", "uploadpack.allowFilter", "true")
	s.WorkGit(append([]string{"clone", "--quiet", "file://" + s.URL, dir}, more...)...)
	return dir
}

func TestEveryKindOfCloneIsReadAsItsCommit(t *testing.T) {
	testbed.SkipInShort(t, "many runs of Simmer")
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
			s := newSandbox(t, "n1")
			s.Edit("data/run.sh", "#!/bin/sh\n")
			require.NoError(t, os.Chmod(filepath.Join(s.Work, "data/run.sh"), 0o755))
			require.NoError(t, os.Symlink("run.sh", filepath.Join(s.Work, "data/link")))
			s.Commit("Start", files{"pools.yaml": driver.Pool("p", "configs: ['*.bu']"), "a.bu": usesTree, "data/app.conf": "# $Id$\nkey\n"})
			s.Edit(".gitattributes", c.attributes+"\n")
			s.WorkGit("add", ".gitattributes")
			s.WorkGit("commit", "--quiet", "--message", "Attributes")
			s.WorkGit("push", "--quiet", "origin", "main")
			s.Once(0)

			s.Work = s.clone(c.arguments...)
			if name == "no modes" {
				require.NoError(t, os.Chmod(filepath.Join(s.Work, "data/run.sh"), 0o644))
			}
			require.NoError(t, os.MkdirAll(filepath.Join(s.Work, "data/empty"), 0o755))
			simmer(t, 0, "plan", s.Work, "--base", "HEAD", "--detailed-exitcode")

			s.Edit("b.bu", driver.FCOS("/etc/b", "b"))
			simmer(t, 0, "approve", s.Work, "--base", "HEAD")
			s.WorkGit("add", "--sparse", "b.bu", ".simmer")
			s.Commit("Change", nil)
			s.Once(0, "--require-approval", "none")
			assert.Equal(t, "b", s.File("n1", "/etc/b"))
		})
	}
}

func TestAMissingObjectIsNoBrokenBase(t *testing.T) {
	t.Parallel()
	for _, filter := range []string{"blob:none", "tree:0"} {
		t.Run(filter, func(t *testing.T) {
			s := newSandbox(t)
			s.Commit("Start", files{"a.bu": driver.FCOS("/etc/a", "1")})
			s.Commit("Change", files{"a.bu": driver.FCOS("/etc/a", "2")})
			s.WorkGit("checkout", "--quiet", "-b", "topic")
			s.WorkGit("revert", "--no-edit", "HEAD")
			s.WorkGit("push", "--quiet", "origin", "topic")

			s.Work = s.clone("--filter="+filter, "--branch=topic")
			gate := []string{"plan", s.Work, "--base", "origin/main", "--max-disruption", "none"}
			advice := regexp.MustCompile(`run git (fetch [^,]+),`).FindStringSubmatch(simmer(t, 1, gate...).Output())
			require.NotNil(t, advice)
			s.WorkGit(strings.Fields(advice[1])...)
			simmer(t, 3, gate...)
		})
	}
}

func TestABrokenBaseAtTheEdgeOfAShallowCloneSaysWhatToFetch(t *testing.T) {
	s := newSandbox(t)
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/a", "1")})
	s.Commit("Break", files{"a.bu": "broken"})
	s.Work = s.clone("--depth=1")
	s.Edit("a.bu", driver.FCOS("/etc/a", "1"))
	assert.Contains(t, simmer(t, 1, "plan", s.Work, "--base", "HEAD").Output(), "git fetch --unshallow")
	s.WorkGit("fetch", "--quiet", "--unshallow")
	simmer(t, 0, "plan", s.Work, "--base", "HEAD", "--detailed-exitcode")
}

func TestASHA256CheckoutNamesItsCause(t *testing.T) {
	s := newSandbox(t)
	dir := t.TempDir()
	s.WorkGit("init", "--quiet", "--object-format=sha256", dir)
	s.Work = dir
	s.Edit("a.bu", driver.FCOS("/etc/a", "1"))
	s.readersRefuse("SHA-256")
}

func TestAllSayThatGitIgnoresAFile(t *testing.T) {
	testbed.SkipInShort(t, "many runs of Simmer")
	t.Parallel()
	for name, more := range map[string]files{
		"local":         {"a.bu": usesTool, ".gitignore": "*.bin\n"},
		"folder":        {"a.bu": usesTool, ".gitignore": "/data/\n"},
		"tree":          {"a.bu": usesTree, ".gitignore": "data/\n"},
		"all of a tree": {"a.bu": usesTree, ".gitignore": "data/*\n"},
		"merged":        {"a.bu": butaneHeader + "ignition: {config: {merge: [{local: x.ign}]}}\n", "x.ign": "{}", ".gitignore": "*.ign\n"},
		"config":        {"a.bu": butaneHeader, "pools.yaml": driver.Pool("p", "configs: [a.bu]"), ".gitignore": "a.bu\n"},
		"resource":      {"kustomization.yaml": "resources: [x.yaml]", "x.yaml": "{}", ".gitignore": "x.yaml\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t, "n1")
			s.Commit("Start", with(more, files{"data/tool.bin": "tool"}))
			s.readersRefuse("git ignores it")
			s.runRefuses("git ignores it")
		})
	}
}

func TestTheUsersOwnIgnoreFileCounts(t *testing.T) {
	s := newSandbox(t)
	s.Edit("a.bu", usesTool)
	s.Edit("data/tool.bin", "tool")
	config := t.TempDir()
	driver.WriteFile(t, filepath.Join(config, "git", "ignore"), "*.bin\n")
	environment := []string{"HOME=" + config, "XDG_CONFIG_HOME=" + config}
	assert.Contains(t, testbed.StartSimmer(t, environment, "validate", s.Work).Wait(1).Output(), "git ignores it")
}

func TestIgnoredBuildOutputIsNoFault(t *testing.T) {
	s := newSandbox(t, "n1")
	s.Commit("Start", files{
		".gitignore": "*.ign\n.DS_Store\n", "data/tool.bin": "tool", "data/.DS_Store": "junk",
		"a.bu": usesTree + "ignition: {config: {merge: [{local: x.ign}]}}\n", "x.bu": driver.FCOS("/etc/x", "new"), "x.ign": "stale",
	})
	s.allAgree()
	assert.Equal(t, "new", s.File("n1", "/etc/x"))
}

func TestPlanOfThePoolThatMakesARepositoryLoad(t *testing.T) {
	s := newSandbox(t)
	for i := range 2 {
		s.Commit("No Pool", files{"nas/a.bu": driver.FCOS("/etc/a", fmt.Sprint(i)), "router/a.bu": driver.FCOS("/etc/a", "router")})
	}
	s.Edit("pools.yaml", driver.Pool("nas", "configs: [nas]", "nodes: [nas]")+driver.Pool("router", "configs: [router]", "nodes: [router]"))
	planned := driver.ParsePlan(t, simmer(t, 0, "plan", s.Work, "--base", "HEAD", "-o", "json").Stdout.String())
	assert.Equal(t, disruption.LevelReboot, planned.Disruption)
	assert.Contains(t, strings.Join(planned.Warnings, "\n"), "everything counts as new")
}

func TestALivePlanOfAFolderWithNoPoolIsAnError(t *testing.T) {
	s := newSandbox(t, "n1")
	assert.Contains(t, simmer(t, 1, "plan", t.TempDir(), "--fleet", "sandbox:"+s.Dir).Output(), "has no pool")
}
