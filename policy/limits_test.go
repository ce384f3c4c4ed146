package policy_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

// onDisk writes a repository below dir.
func onDisk(t testing.TB, dir string, f files) fs.FS {
	require.NoError(t, os.CopyFS(dir, f.tree()))
	return os.DirFS(dir)
}

// confined fails the test if anything is opened by a way that leads out of dir.
type confined struct {
	fs.ReadLinkFS
	t   *testing.T
	dir string
}

func (c confined) Open(name string) (fs.File, error) {
	if target, err := filepath.EvalSymlinks(filepath.Join(c.dir, name)); err == nil {
		assert.True(c.t, strings.HasPrefix(target+"/", c.dir+"/"), "opened %s", target)
	}
	return c.ReadLinkFS.Open(name)
}

func TestSymlinksOutOfTheTreeAreRefused(t *testing.T) {
	local := func(name string) string { return "files: [{path: /x, contents: {local: " + name + "}}]" }
	config := func(storage string) string { return fcos + "storage: {" + storage + "}" }
	for name, c := range map[string]struct {
		files files
		at    string
	}{
		"config":           {files{"a.bu": "-> OUT/a.bu"}, "a.bu"},
		"YAML":             {files{"a.yaml": "-> OUT/a.bu"}, "a.yaml"},
		"ignore file":      {files{".simmerignore": "-> OUT/a.bu"}, ".simmerignore"},
		"folder of a glob": {files{"a.bu": fcos, "d": "-> OUT", "p.yaml": pool("p", "{configs: [a.bu, d/*.bu]}")}, "p.yaml:4"},
		"filesDir":         {files{"a.bu": config(local("a.bu")), "d": "-> OUT", "p.yaml": pool("p", "{configs: [a.bu], filesDir: d}")}, "a.bu:3"},
		"local file":       {files{"a.bu": config(local("x")), "x": "-> y", "y": "-> OUT/a.bu"}, "a.bu:3"},
		"parent folder":    {files{"a.bu": config(local("d/a.bu")), "d": "-> OUT"}, "a.bu:3"},
		"tree root":        {files{"a.bu": config("trees: [{local: d}]"), "d": "-> OUT"}, "a.bu:3"},
		"merged config":    {files{"a.bu": fcos + "ignition: {config: {merge: [{local: x.ign}]}}", "x.ign": "-> OUT/a.bu"}, "a.bu:3"},
		"unit":             {files{"a.bu": fcos + "systemd: {units: [{name: a.service, contents_local: x}]}", "x": "-> OUT/a.bu"}, "a.bu:3"},
		"link of a tree":   {files{"a.bu": config("trees: [{local: .}], " + local("x/a.bu")), "x": "-> OUT"}, "a.bu:3"},
		"named by number":  {files{"a.bu": config("trees: [{local: .}], " + local("123")), "123": "-> OUT/a.bu"}, "a.bu:3"},
		"named by tag":     {files{"a.bu": config("trees: [{local: .}], " + local("!!binary eA==")), "x": "-> OUT/a.bu", "eA==": "-> x"}, "a.bu:3"},
	} {
		for _, style := range []string{"absolute", "relative"} {
			t.Run(name+" "+style, func(t *testing.T) {
				top, err := filepath.EvalSymlinks(t.TempDir())
				require.NoError(t, err)
				onDisk(t, top, files{"out/a.bu": fcos})
				f, out := files{}, map[string]string{"absolute": top + "/out", "relative": "../out"}[style]
				for name, text := range c.files {
					f[name] = strings.ReplaceAll(text, "OUT", out)
				}
				repository, faults := policy.Load(t.Context(), confined{onDisk(t, top+"/in", f).(fs.ReadLinkFS), t, top + "/in"}, policy.Options{})
				assert.Nil(t, repository)
				assertFault(t, faults, c.at, "leads out of the config tree")
			})
		}
	}
}

func TestLinkInATreeIsOnlyALink(t *testing.T) {
	top := t.TempDir()
	onDisk(t, top, files{"out/x": "outside"})
	repository, faults := policy.Load(
		t.Context(),
		onDisk(t, top+"/in", files{"a.bu": fcos + "storage: {trees: [{local: d}]}", "d/x": "-> " + top + "/out"}),
		policy.Options{},
	)
	require.Empty(t, faults)
	entries := repository.Pools[0].Config.Entries
	require.Len(t, entries, 1)
	assert.Equal(t, top+"/out", entries[0].Link.Target)
}

// lines joins n lines, each made of format and its number.
func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

// numbered makes n files, each of format and its number.
func numbered(n int, format string) files {
	f := files{}
	for i := range n {
		f[fmt.Sprintf("%04d.bu", i)] = fcos + fmt.Sprintf(format, i)
	}
	return f
}

func zeros(t testing.TB, mebibytes int) string {
	var member bytes.Buffer
	writer := gzip.NewWriter(&member)
	_, err := writer.Write(make([]byte, 1<<20))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return strings.Repeat(member.String(), mebibytes)
}

type bomb struct {
	files   files
	message string
}

func bombs(t testing.TB) map[string]bomb {
	aliases := fcos + "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n"
	fanOut, deep := files{}, files{"30.bu": fcos}
	for level := range 9 {
		aliases += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", level+1, strings.Repeat(fmt.Sprintf("*a%d, ", level), 9))
		for i := range 9 {
			fanOut[fmt.Sprintf("%d-%d.bu", level, i)] = fcos + "ignition:\n config:\n  merge:\n" + lines(9, fmt.Sprintf("  - local: %d-%%d.ign", level+1))
			fanOut[fmt.Sprintf("9-%d.bu", i)] = fcos
		}
	}
	merges := func(name string) string { return fcos + "ignition: {config: {merge: [{local: " + name + "}]}}" }
	for i := range 30 {
		deep[fmt.Sprint(i, ".bu")] = merges(fmt.Sprint(i+1, ".ign"))
	}
	manyPacked := func(mebibytes int) files {
		f := numbered(200, "storage: {files: [{path: /%d, contents: {local: zeros, compression: gzip}}]}")
		f["zeros"] = zeros(t, mebibytes)
		return f
	}
	packed := func(data string) string {
		return "{compression: gzip, source: 'data:;base64," + base64.StdEncoding.EncodeToString([]byte(data)) + "'}"
	}
	megabyte := strings.Repeat("a", 1<<20)
	return map[string]bomb{
		"aliases":         {files{"a.bu": aliases}, "aliases expanded"},
		"aliased text":    {files{"a.bu": fcos + "x-a: &a " + megabyte + "\nx-b:\n" + strings.Repeat("- *a\n", 5000)}, "aliases expanded"},
		"many aliased":    {numbered(500, "#%d\n"+strings.TrimPrefix(aliases, fcos)), "aliases expanded"},
		"dense YAML":      {files{"a.bu": fcos + "x-a: {" + strings.Repeat("a,", 2_000_000) + "}"}, "lines and list items"},
		"just not dense":  {files{"a.bu": fcos + "x-a: {" + strings.Repeat("a,", 199_000) + "}"}, "1000 keys"},
		"gzip":            {files{"a.bu": fcos + "storage: {files: [{path: /a, contents: " + packed(zeros(t, 1000)) + "}]}"}, "limit of 16 MiB"},
		"many gzip over":  {manyPacked(17), "limit of 64 MiB"},
		"many gzip under": {manyPacked(16), "limit of 64 MiB"},
		"one local often": {files{"a.bu": fcos + "storage:\n files:\n" + lines(5000, " - {path: /%d, contents: {local: big}}"), "big": megabyte}, "limit of 64 MiB"},
		"one var often": {
			files{"a.bu": fcos + fileAt("/a", "'"+strings.Repeat("${v}", 5000)+"'"), "p.yaml": pool("p", "{configs: [a.bu], vars: {v: "+megabyte+"}}")},
			"limit of 64 MiB",
		},
		"nested JSON": {
			files{
				"a.bu":  merges("b.ign"),
				"b.ign": `{"ignition": {"version": "3.0.0"}, "a": ` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + "}",
			},
			"",
		},
		"many large":    {numbered(40, "#%d"+megabyte), "limit of 32 MiB"},
		"merge cycle":   {files{"a.bu": merges("b.ign"), "b.bu": merges("a.ign")}, "a.bu -> b.bu -> a.bu"},
		"merge depth":   {deep, "deeper than the limit"},
		"merge fan-out": {fanOut, "limit of 200 configs"},
	}
}

func refuse(t testing.TB, tree fs.FS, message string) {
	repository, faults := policy.Load(t.Context(), tree, policy.Options{})
	require.Nil(t, repository)
	require.Contains(t, strings.Join(faults.Strings(), "\n"), message)
	for _, fault := range faults {
		require.NotEmpty(t, fault.Position.File, fault.Message)
	}
}

func TestBombsAreRefused(t *testing.T) {
	for name, b := range bombs(t) {
		t.Run(name, func(t *testing.T) { refuse(t, b.files.tree(), b.message) })
	}
}

func BenchmarkBombs(b *testing.B) {
	for name, bomb := range bombs(b) {
		b.Run(name, func(b *testing.B) {
			tree := onDisk(b, b.TempDir(), bomb.files)
			b.ReportAllocs()
			for b.Loop() {
				refuse(b, tree, bomb.message)
			}
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	kilobyte := strings.Repeat("        setting = a value of some length\n", 31)
	fourFiles := "storage:\n  files:\n" + lines(4, "  - path: /etc/%%[1]d/%d\n    contents:\n      inline: |\n"+kilobyte)
	for name, repository := range map[string]func(n int) files{
		"files":     func(n int) files { return numbered(n, fourFiles) },
		"users":     func(n int) files { return numbered(n, "passwd: {users: [{name: u%d}]}") },
		"keys":      func(n int) files { return numbered(n, "passwd: {users: [{name: core, ssh_authorized_keys: [k%d]}]}") },
		"appends":   func(n int) files { return numbered(n, "storage: {files: [{path: /a, append: [{inline: a%d}]}]}") },
		"arguments": func(n int) files { return numbered(n, "kernel_arguments: {should_exist: [a%d]}") },
		"rules": func(n int) files {
			f := numbered(n, fourFiles)
			f["r.yaml"] = rules("r", "\n files:\n"+lines(n, " - {path: /etc/%d/*, actions: [{type: Restart, restart: {serviceName: u%[1]d.service}}]}"))
			return f
		},
	} {
		for _, n := range []int{500, 2000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				tree := onDisk(b, b.TempDir(), repository(n))
				b.ReportAllocs()
				for b.Loop() {
					loaded, faults := policy.Load(b.Context(), tree, policy.Options{})
					require.Empty(b, faults.Of(diag.Error))
					loaded.Pools[0].Decide(render.Diff(nil, loaded.Pools[0].Config))
				}
			})
		}
	}
}
