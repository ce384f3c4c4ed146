package render_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/render"
)

const (
	fcos      = "variant: fcos\nversion: 1.7.0\n"
	metadata  = "metadata: {name: example, labels: {" + render.RoleLabel + ": worker}}\n"
	openShift = "variant: openshift\nversion: 4.20.0\n" + metadata

	machineConfig = "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\n" + metadata
)

// testingT is what testing and rapid have in common.
type testingT interface {
	require.TestingT
	Helper()
	Context() context.Context
}

// files is a tree. A text that starts with "-> " is a symlink, and one with "#!" is executable.
type files map[string]string

func (f files) tree() fstest.MapFS {
	tree := fstest.MapFS{}
	for name, text := range f {
		tree[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			tree[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else if strings.HasPrefix(text, "#!") {
			tree[name].Mode = 0o755
		}
	}
	return tree
}

// sources parses every config, in path order.
func (f files) sources(t require.TestingT) []*render.Source {
	var all []*render.Source
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if render.IsButaneFile(name) || strings.HasSuffix(name, ".yaml") {
			sources, faults := render.ParseSources(name, []byte(f[name]))
			require.Empty(t, faults.Strings())
			all = append(all, sources...)
		}
	}
	return all
}

func renderPool(t testingT, f files, pool render.Pool) render.Rendered {
	pool.Name, pool.Sources = "p", f.sources(t)
	return render.NewRenderer(f.tree(), nil).Render(t.Context(), pool)
}

func configOf(t testingT, f files, pool render.Pool) *render.Config {
	t.Helper()
	rendered := renderPool(t, f, pool)
	require.Empty(t, rendered.Faults.Of(diag.Error).Strings())
	return rendered.Config
}

func mustRender(t testingT, f files) *render.Config {
	t.Helper()
	return configOf(t, f, render.Pool{})
}

func fileKey(path string) render.Key { return render.Key{Kind: render.KindFile, Name: path} }

func contentsOf(t testingT, config *render.Config, path, node string) string {
	t.Helper()
	entry := config.Lookup(fileKey(path))
	require.NotNil(t, entry, path)
	filled, err := config.Fill(entry, node)
	require.NoError(t, err)
	var contents []byte
	for _, part := range filled.File.Parts {
		contents = append(contents, part.Data...)
	}
	return string(contents)
}

// file is a storage section with the one file /etc/a.
func file(fields string) string { return "storage: {files: [{path: /etc/a, " + fields + "}]}\n" }

func gzipped(data string) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	// A buffer takes every write.
	_, _ = writer.Write([]byte(data))
	_ = writer.Close()
	return buffer.String()
}

func base64URL(data string) string {
	return "data:;base64," + base64.StdEncoding.EncodeToString([]byte(data))
}
