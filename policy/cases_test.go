package policy_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	ignition "github.com/coreos/ignition/v2/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

// publicCases is a collection of other people's configs, which the project does not ship.
func publicCases(t *testing.T) fs.FS {
	folder := os.Getenv("SIMMER_TEST_CASES")
	if folder == "" {
		t.Skip("SIMMER_TEST_CASES names no folder of public configs")
	}
	return os.DirFS(folder)
}

// readCase splits a case into its input and the reference's results.
func readCase(t *testing.T, cases fs.FS, folder string) (input fs.FS, expected files) {
	tree, expected := files{}.tree(), files{}
	require.NoError(t, fs.WalkDir(cases, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(cases, name)
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		name = strings.TrimPrefix(name, folder+"/")
		if strings.HasPrefix(name, "expected.") {
			expected[name] = string(data)
		} else {
			tree[name] = files{name: string(data)}.tree()[name]
			tree[name].Mode = info.Mode()
		}
		return nil
	}))
	return tree, expected
}

func TestPublicButaneCases(t *testing.T) {
	cases := publicCases(t)
	configs, err := fs.Glob(cases, "butane/*/config.bu")
	require.NoError(t, err)
	require.NotEmpty(t, configs)
	for _, config := range configs {
		t.Run(path.Base(path.Dir(config)), func(t *testing.T) {
			input, expected := readCase(t, cases, path.Dir(config))
			repository, faults := policy.Load(t.Context(), input, policy.Options{})
			errs := faults.Of(diag.Error)
			if expected["expected.json"] == "" {
				assertRefusedLike(t, expected["expected.stderr"], errs)
				return
			}
			want := meaningOf(t, []byte(expected["expected.json"]))
			if _, merges := want["ignition"].(map[string]any)["config"]; merges && len(errs) > 0 {
				assert.Contains(t, errs[0].Message, "--fetch")
				assert.Positive(t, errs[0].Position.Line)
				return
			}
			require.Empty(t, errs.Strings())
			require.Len(t, repository.Pools, 1)
			assertRendersLike(t, expected, repository.Pools[0])
		})
	}
}

func assertRefusedLike(t *testing.T, stderr string, errs diag.List) {
	require.NotEmpty(t, errs)
	var places []string
	for _, fault := range errs {
		assert.Equal(t, "config.bu", fault.Position.File)
		assert.Positive(t, fault.Position.Line)
		places = append(places, fault.Position.FileLine())
	}
	if line := regexp.MustCompile(`(?:config\.bu:|line )(\d+):`).FindStringSubmatch(stderr); line != nil {
		assert.Contains(t, places, "config.bu:"+line[1])
	}
}

func assertRendersLike(t *testing.T, expected files, pool *policy.Pool) {
	output, _, err := pool.Config.Ignition("")
	require.NoError(t, err)
	want := meaningOf(t, []byte(expected["expected.json"]))
	dropEmptyMerges(t, want)
	assert.Equal(t, want, meaningOf(t, output))
	assert.Subset(t, ignitionWarnings(t, []byte(expected["expected.json"])), ignitionWarnings(t, output))

	if reference := expected["expected.machineconfig.yaml"]; reference != "" {
		output, err := pool.Config.MachineConfig(pool.Name, "")
		require.NoError(t, err)
		want, got := meaningOf(t, []byte(reference)), meaningOf(t, output)
		assert.Equal(t, want["spec"], got["spec"])
		assert.Equal(t, want["metadata"].(map[string]any)["labels"], got["metadata"].(map[string]any)["labels"])
		assert.Equal(t, pool.Config.ID, onlyPool(t, files{"generated.yaml": reference}).Config.ID)
	}
}

// dropEmptyMerges does what Simmer's expansion does to merged configs that hold only a version.
func dropEmptyMerges(t *testing.T, config map[string]any) {
	settings := config["ignition"].(map[string]any)
	references, _ := settings["config"].(map[string]any)
	merged, _ := references["merge"].([]any)
	for _, child := range merged {
		require.Len(t, meaningOf(t, []byte(child.(map[string]any)["bytes"].(string))), 1)
	}
	delete(references, "merge")
	if len(references) == 0 {
		delete(settings, "config")
	}
}

func ignitionWarnings(t *testing.T, config []byte) []string {
	_, findings, err := ignition.Parse(config)
	require.NoError(t, err)
	warnings := []string{}
	for _, finding := range findings.Entries {
		warnings = append(warnings, finding.Message)
	}
	return warnings
}

func TestPublicOpenShiftFilesLoad(t *testing.T) {
	cases := publicCases(t)
	names, err := fs.Glob(cases, "openshift/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(path.Base(name), func(t *testing.T) {
			data, err := fs.ReadFile(cases, name)
			require.NoError(t, err)
			// A MachineConfigPool needs a config to select.
			repository, faults := load(t, files{"case.yaml": string(data), "base.bu": openShift("00-base", "worker")})
			require.Empty(t, faults.Of(diag.Error).Strings())
			used := slices.ContainsFunc(repository.Pools, func(p *policy.Pool) bool {
				return p.Position.File == "case.yaml" || len(p.Config.Entries) > 0
			})
			assert.True(t, used || strings.Contains(string(data), "kind: MachineConfiguration"))
		})
	}
	folder, err := fs.Sub(cases, "openshift")
	require.NoError(t, err)
	_, faults := policy.Load(t.Context(), folder, policy.Options{})
	assert.Empty(t, faults.Of(diag.Error).Strings())
}

func TestPublicPolicyCases(t *testing.T) {
	data, err := fs.ReadFile(publicCases(t), "policy.json")
	require.NoError(t, err)
	var cases []struct {
		Name, Before, After string
		Policy              json.RawMessage
		Expect              []string
	}
	require.NoError(t, json.Unmarshal(data, &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			machineConfiguration := openShiftRules(strings.ReplaceAll(string(c.Policy), "\n", " "))
			before := onlyPool(t, files{"case.bu": c.Before, "policy.yaml": machineConfiguration})
			after := onlyPool(t, files{"case.bu": c.After, "policy.yaml": machineConfiguration})
			assert.Equal(t, c.Expect, outcome(after.Decide(render.Diff(before.Config, after.Config))))
		})
	}
}
