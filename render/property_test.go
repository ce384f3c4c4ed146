package render_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"testing"
	"unicode/utf8"

	butane "github.com/coreos/ignition/v2/butane/config"
	"github.com/coreos/ignition/v2/butane/config/common"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/simmer-gitops/simmer/render"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, so -rapid.seed still overrides this.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type object = map[string]any

func asJSON(t *rapid.T, value any) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

// model is what a pool means, however it is written down.
type model struct {
	files, units, keys []string
}

var (
	anyContents = rapid.OneOf(
		rapid.StringMatching(`[a-z \n\t"'\\#:%+,é😀-]{0,30}`),
		rapid.SampledFrom([]string{"true", "null", "0644", "1e3", "~", " a \n\n", "a\r\n", "\x00\xff"}),
	)
	anyModel = rapid.Custom(func(t *rapid.T) model {
		return model{
			files: rapid.SliceOfN(anyContents, 1, 5).Draw(t, "files"),
			units: rapid.SliceOfN(rapid.StringMatching(`\[Unit\]\nDescription=[a-z é]{0,9}\n?`), 0, 3).Draw(t, "units"),
			keys:  rapid.SliceOfNDistinct(rapid.StringMatching(`ssh-ed25519 [A-Z]{3}`), 0, 3, rapid.ID).Draw(t, "keys"),
		}
	})
)

// draft is one config being written.
type draft struct{ files, trees, units, keys []any }

// spell writes a model over some files of any name, version and encoding.
func (m model) spell(t *rapid.T) files {
	f := files{}
	drafts := make([]draft, rapid.IntRange(1, 3).Draw(t, "configs"))
	pick := func() *draft { return &drafts[rapid.IntRange(0, len(drafts)-1).Draw(t, "config")] }
	for i, contents := range m.files {
		pick().addFile(t, f, fmt.Sprint("f", i), contents)
	}
	for i, contents := range m.units {
		name := fmt.Sprintf("u%d.service", i)
		for _, fields := range []object{{"name": name, "contents": contents}, {"name": name, "mask": false}} {
			d := pick()
			if last := len(d.units) - 1; last >= 0 && d.units[last].(object)["name"] == name {
				d.units[last].(object)["mask"] = false
			} else {
				d.units = append(d.units, fields)
			}
		}
	}
	for _, key := range m.keys {
		d := pick()
		d.keys = append(d.keys, key)
	}
	names := rapid.SliceOfNDistinct(rapid.StringMatching(`([a-c]/)?[x-z]{1,3}`), len(drafts), len(drafts), rapid.ID).Draw(t, "names")
	for i, d := range drafts {
		d.write(t, f, names[i])
	}
	return f
}

func (d *draft) addFile(t *rapid.T, f files, name, contents string) {
	resource := object{"source": base64URL(contents)}
	switch rapid.SampledFrom([]string{"base64", "escaped", "inline", "gzip", "local", "tree"}).Draw(t, "encoding") {
	case "escaped":
		resource = object{"source": "data:," + url.PathEscape(contents)}
	case "inline":
		if utf8.ValidString(contents) {
			resource = object{"inline": contents}
		}
	case "gzip":
		resource = object{"source": base64URL(gzipped(contents)), "compression": "gzip"}
	case "local":
		f["inc/"+name], resource = contents, object{"local": "inc/" + name}
	case "tree":
		f["tree-"+name+"/"+name] = contents
		d.trees = append(d.trees, object{"local": "tree-" + name, "path": "/etc"})
		return
	}
	d.files = append(d.files, object{"path": "/etc/" + name, "contents": resource})
}

func (d *draft) write(t *rapid.T, f files, name string) {
	reorder := func(items []any) []any { return rapid.Permutation(items).Draw(t, "order") }
	header := rapid.SampledFrom([][2]string{
		{"fcos", "1.1.0"}, {"fcos", "1.4.0"}, {"fcos", "1.7.0"}, {"fcos", "1.8.0-experimental"},
		{"flatcar", "1.1.0"}, {"openshift", "4.12.0"}, {"openshift", "4.22.0"},
	}).Draw(t, "version")
	config := object{
		"variant": header[0], "version": header[1],
		"storage": object{"files": reorder(d.files), "trees": d.trees}, "systemd": object{"units": reorder(d.units)},
	}
	if len(d.keys) > 0 {
		config["passwd"] = object{"users": []any{object{"name": "core", "ssh_authorized_keys": reorder(d.keys)}}}
	}
	if header[0] != "openshift" {
		f[name+".bu"] = asJSON(t, config)
		return
	}
	config["metadata"] = object{"name": "n", "labels": object{render.RoleLabel: "worker"}}
	f[name+".bu"] = asJSON(t, config)
	if rapid.Bool().Draw(t, "generated") {
		f[name+".yaml"] = machineConfigOf(t, f, f[name+".bu"])
		delete(f, name+".bu")
	}
}

// machineConfigOf has Butane itself generate the MachineConfig.
func machineConfigOf(t *rapid.T, f files, config string) string {
	dir, err := os.MkdirTemp("", "simmer-test-")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	require.NoError(t, os.CopyFS(dir, f.tree()))
	output, _, err := butane.TranslateBytes([]byte(config), common.TranslateBytesOptions{TranslateOptions: common.TranslateOptions{FilesDir: dir}})
	require.NoError(t, err)
	return string(output)
}

func TestSpellingKeepsTheID(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := anyModel.Draw(t, "model")
		first, second := mustRender(t, m.spell(t)), mustRender(t, m.spell(t))
		require.Equal(t, first.ID, second.ID)
		require.Empty(t, render.Diff(first, second))
		for i, contents := range m.files {
			require.Equal(t, contents, contentsOf(t, first, fmt.Sprint("/etc/f", i), ""))
		}

		m.files = slices.Clone(m.files)
		m.files[0] += "x"
		changed := mustRender(t, m.spell(t))
		require.NotEqual(t, first.ID, changed.ID)
		require.Equal(t, []string{"modified file /etc/f0"}, describe(render.Diff(first, changed)))
	})
}

// anyIgnition draws from few names, so that configs meet often. A source sets
// no compression, hash or header: those are where our merge differs on purpose.
var anyIgnition = rapid.Custom(func(t *rapid.T) object {
	some := func(base object, options object) object {
		for _, key := range slices.Sorted(maps.Keys(options)) {
			if rapid.Bool().Draw(t, key) {
				base[key] = options[key]
			}
		}
		return base
	}
	word := func() string { return rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "word") }
	yes := func() bool { return rapid.Bool().Draw(t, "flag") }
	lists := map[string][]any{}
	add := func(list string, item any) { lists[list] = append(lists[list], item) }
	for _, name := range rapid.Permutation([]string{"a", "b", "c"}).Draw(t, "names")[:2] {
		node := some(object{"path": "/" + name}, object{"user": object{"name": word()}})
		mode := rapid.SampledFrom([]int{0o600, 0o755}).Draw(t, "mode")
		switch rapid.IntRange(0, 4).Draw(t, "kind") {
		case 0:
			add("directories", some(node, object{"mode": mode}))
		case 1:
			node["target"] = word()
			add("links", node)
		default:
			add("files", some(node, object{"mode": mode, "contents": object{"source": "data:," + word()}, "append": []any{object{"source": "data:," + word()}}}))
		}
		add("units", some(object{"name": name + ".service"}, object{
			"enabled": yes(), "mask": yes(), "contents": "#" + word(), "dropins": []any{object{"name": word() + ".conf", "contents": "#" + word()}},
		}))
		add("users", some(object{"name": name}, object{"shell": word(), "groups": []any{word()}, "sshAuthorizedKeys": []any{word()}, "shouldExist": yes()}))
		add("groups", some(object{"name": name}, object{"system": yes()}))
		add("filesystems", some(object{"device": "/dev/" + name, "format": "xfs"}, object{"label": word()}))
		add(rapid.SampledFrom([]string{"shouldExist", "shouldNotExist"}).Draw(t, "argument"), name)
	}
	section := func(names ...string) object {
		fields := object{}
		for _, name := range names {
			fields[name] = lists[name]
		}
		return fields
	}
	return object{
		"ignition": object{"version": "3.5.0"}, "storage": section("files", "directories", "links", "filesystems"),
		"systemd": section("units"), "passwd": section("users", "groups"), "kernelArguments": section("shouldExist", "shouldNotExist"),
	}
})

func TestMergeAgreesWithIgnition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		separate := files{}
		var merged types.Config
		for i, config := range rapid.SliceOfN(anyIgnition, 2, 4).Draw(t, "configs") {
			separate[fmt.Sprint(i, ".yaml")] = machineConfig + "spec: {config: " + asJSON(t, config) + "}"
			parsed, _, err := v3_5.Parse([]byte(asJSON(t, config)))
			require.NoError(t, err)
			merged = v3_5.Merge(merged, parsed)
		}
		ours, theirs := mustRender(t, separate), mustRender(t, files{"a.yaml": machineConfig + "spec: {config: " + asJSON(t, merged) + "}"})
		require.Equal(t, theirs.ID, ours.ID)

		// The output also shows what the ID leaves out, such as the order of accounts.
		want, _, err := theirs.Ignition("")
		require.NoError(t, err)
		got, _, err := ours.Ignition("")
		require.NoError(t, err)
		require.JSONEq(t, string(want), string(got))
	})
}
