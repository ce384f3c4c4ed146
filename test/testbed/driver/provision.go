package driver

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
	"github.com/vincent-petithory/dataurl"
)

// Provision gives a node the inline files of an Ignition config, for the tests that must do without the real Ignition.
func (n *SandboxNodes) Provision(node, ignition string) {
	n.t.Helper()
	var config struct {
		Storage struct {
			Files []struct {
				Path     string
				Mode     *fs.FileMode
				Contents struct{ Source string }
			}
		}
	}
	require.NoError(n.t, json.Unmarshal([]byte(ignition), &config))
	for _, file := range config.Storage.Files {
		contents, err := dataurl.DecodeString(file.Contents.Source)
		require.NoError(n.t, err)
		name := filepath.Join(n.Dir, node, "root", file.Path)
		WriteFile(n.t, name, string(contents.Data))
		if file.Mode != nil {
			require.NoError(n.t, os.Chmod(name, *file.Mode))
		}
	}
}
