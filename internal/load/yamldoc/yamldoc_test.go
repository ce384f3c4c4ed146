package yamldoc_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

func parse(text string) ([]yamldoc.Document, diag.List) {
	documents, faults := yamldoc.Parse("f", yamldoc.Normalize([]byte(text)))
	for _, document := range documents {
		faults = append(faults, document.Faults...)
	}
	return documents, faults
}

func parseOne(t *testing.T, text string) yamldoc.Node {
	documents, faults := parse(text)
	require.Empty(t, faults)
	require.Len(t, documents, 1)
	return documents[0].Node
}

func TestMergeKeys(t *testing.T) {
	root := parseOne(t, "a: &a {x: 1, z: 1}\nb: &b {z: 2, w: 2}\nc: {<<: [*a, *b], x: 3}")
	assert.JSONEq(t, `{"x": 3, "z": 1, "w": 2}`, string(root.Get("c").JSON()))
}

func TestJoinedFiles(t *testing.T) {
	documents, faults := parse("\ufeffa: 1\n---\n\ufeffa: 2\n...\n%YAML 1.2 # again\n\n---\na: |\n  %YAML 1.2\n  ---\n")
	require.Empty(t, faults)
	require.Len(t, documents, 3)
	assert.Equal(t, "2", documents[1].Get("a").Text())
	assert.Equal(t, "%YAML 1.2\n---\n", documents[2].Get("a").Text())
}

func TestJSONReadsScalarsAsKubectlDoes(t *testing.T) {
	assert.JSONEq(t, `[420, true, "yes", 1000000, "3.2.0", null, true, ".inf"]`,
		string(parseOne(t, `[0644, yes, "yes", 1e+06, 3.2.0, ~, !!bool true, .inf]`).JSON()))
}

func TestWrittenYAMLKeepsItsLines(t *testing.T) {
	root := parseOne(t, "# note\na: |\n  x\n  y\n\nb:\n- 1\n- c: 2\n")
	again := parseOne(t, string(root.YAML()))
	assert.Equal(t, 8, again.Get("b").Items()[1].Get("c").Position().Line)
	assert.Equal(t, "x\ny\n", again.Get("a").Text())
}

func TestFaults(t *testing.T) {
	var manyKeys strings.Builder
	for i := range 1001 {
		fmt.Fprintf(&manyKeys, "k%d: 1\n", i)
	}
	for _, c := range []struct {
		text    string
		line    int
		message string
	}{
		{"a:\n\tb: 1", 2, "tab"},
		{"a: 1\n{% if b %}\n", 2, "template"},
		{"a: 1\nb: {{ c }}", 2, "template"},
		{"a: 1\nb: [${c}]", 2, "needs quotes"},
		{"a:\u00a01\nb: 2", 1, "no-break space"},
		{"```yaml\na: 1\n```", 1, "Markdown"},
		{"a: 1\nb: *c", 2, "no anchor"},
		{"a: 1\nb: !vault c", 2, "tags"},
		{"a: 1\na: 2", 2, "already set on line 1"},
		{"a: 1\n# caf\xe9", 2, "UTF-8"},
		{"a: 1\nb: \x1b[0m", 2, "control character"},
		{"a: 1\n<<<<<<< ours\nb: 1\n=======\nb: 2\n>>>>>>> theirs", 2, "merge conflict"},
		{"a: 1\n<<: 2", 2, "takes a mapping"},
		{"a: &a [*a]", 1, "refers to itself"},
		{strings.Repeat("[", 200) + strings.Repeat("]", 200), 1, "nested"},
		{manyKeys.String(), 1, "1000 keys"},
		{"[" + strings.Repeat("a,", 10_001) + "]", 1, "10000 items"},
		{strings.Repeat("\n", yamldoc.MaxWeight+1), 1, "lines"},
	} {
		_, faults := parse(c.text)
		if assert.Len(t, faults, 1, c.message) {
			assert.Equal(t, c.line, faults[0].Position.Line, c.message)
			assert.Contains(t, faults[0].Message, c.message)
		}
	}
}

type settings struct {
	Name   yamldoc.At[string] `yaml:"name"`
	On     bool               `yaml:"on"`
	Items  []string           `yaml:"items"`
	Labels map[string]string  `yaml:"labels"`
	Rest   yamldoc.Node       `yaml:"rest"`
}

func TestDecode(t *testing.T) {
	var got settings
	require.Empty(t, yamldoc.Decode(parseOne(t, "on: yes\nname: 007\nitems: [a]\nlabels: {b: }"), &got))
	assert.Equal(t, settings{
		Name: yamldoc.At[string]{Value: "007", Position: diag.Position{File: "f", Line: 2, Column: 7}},
		On:   true, Items: []string{"a"}, Labels: map[string]string{"b": ""},
	}, got)

	assert.Equal(t, []string{
		`f:1:1: unknown field "namez"; did you mean "name"?`, "f:2:5: on must be true or false",
		"f:3:9: an item of items is empty; fill it in or remove it", "f:4:9: labels must be a mapping",
	}, yamldoc.Decode(parseOne(t, "namez: a\non: 2\nitems: [~]\nlabels: []"), &settings{}).Strings())
}

// FuzzParse also holds that what is written for Butane and Ignition is what was read.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"a: &a {b: [1, 0x2, 3.5, yes, ~]}\nc: {<<: *a, d: !!binary YQ==}\n", "\xff\xfea\x00:\x00 \x00b\x00", "%YAML 1.2\n---\nname: |+\n  a\n\n...\n",
		"kind: List\nitems:\n- ? a\n  : >-\n    b\n- \"\\x00\\u2028\"\r\n", "{% a %}\n\tb: *c",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, faults := parse(text)
		for _, fault := range faults {
			require.Positive(t, fault.Position.Line)
		}
		for _, document := range yamldoc.Objects(documents) {
			if document.Faults.HasErrors() {
				continue
			}
			yamldoc.Decode(document.Node, &settings{})
			require.True(t, json.Valid(document.JSON()), "%s", document.JSON())
			var again yaml.Node
			require.NoError(t, yaml.Unmarshal(document.YAML(), &again), "%s", document.YAML())
			requireSameText(t, document.Node, again.Content[0])
		}
	})
}

func requireSameText(t *testing.T, want yamldoc.Node, got *yaml.Node) {
	require.Len(t, got.Content, len(want.Items())+2*len(want.Fields()))
	for i, item := range want.Items() {
		requireSameText(t, item, got.Content[i])
	}
	for i, field := range want.Fields() {
		requireSameText(t, field.Value, got.Content[2*i+1])
	}
	if want.Text() != "" {
		require.Equal(t, want.Text(), got.Value)
	}
}

func TestEditedValuesKeepTheirFileAndLine(t *testing.T) {
	base := parseOne(t, "a:\n  kept: 1\n  list: [x]\n")
	patches, faults := yamldoc.Parse("patch", []byte("\n\n\n\nadded:\n  deep: 2\n# a comment below\n"))
	require.Empty(t, faults)
	added := patches[0].Get("added")
	list := base.Get("a", "list").Splice(0, 0, added)
	edited := base.Set(added, "a", "added").Set(list, "a", "list")

	unchangedText := func(_ []string, value yamldoc.Node) string { return value.Text() }
	for _, root := range []yamldoc.Node{edited, edited.Delete("other"), edited.MapScalars(unchangedText)} {
		assert.Equal(t, "f:2", root.Get("a", "kept").Position().FileLine())
		assert.Equal(t, "patch:6", root.Get("a", "added", "deep").Position().FileLine())
		items := root.Get("a", "list").Items()
		assert.Equal(t, "patch:6", items[0].Get("deep").Position().FileLine())
		assert.Equal(t, "f:3", items[1].Position().FileLine())

		before, _, _ := strings.Cut(string(root.JSON()), "2")
		assert.Equal(t, "patch:6", root.PositionOfLine(1+strings.Count(before, "\n")).FileLine())
	}
	assert.JSONEq(t, `{"a": {"kept": 1, "list": ["x"]}}`, string(base.JSON()), "an edit leaves the original alone")
}
