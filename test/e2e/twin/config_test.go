//go:build linux

package twin

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// coreUID is that of the one user whom the machines have from the start.
const coreUID = 1000

// config is a Butane config, with what its parts know about its units.
type config struct {
	// files holds contents and links holds targets, by path.
	files, links map[string]string
	units        []butaneUnit
	// users holds the IDs of the accounts that have units, by name.
	users map[string]int

	model model
	// ports are those of the sockets whose services start at the first connection.
	ports []int
}

func newConfig() *config {
	return &config{
		files: map[string]string{},
		links: map[string]string{},
		users: map[string]int{},
		model: model{},
	}
}

type butaneUnit struct {
	Name     string         `json:"name"`
	Contents string         `json:"contents,omitempty"`
	Enabled  *bool          `json:"enabled,omitempty"`
	Mask     bool           `json:"mask,omitempty"`
	Dropins  []butaneDropin `json:"dropins,omitempty"`
}

type butaneDropin struct {
	Name     string `json:"name"`
	Contents string `json:"contents"`
}

type butaneAccount struct {
	Name string `json:"name"`
	UID  int    `json:"uid,omitempty"`
}

// butanePath is a file, a link or a directory.
type butanePath struct {
	Path     string            `json:"path"`
	Mode     int               `json:"mode,omitempty"`
	Contents map[string]string `json:"contents,omitempty"`
	Target   string            `json:"target,omitempty"`
	User     *butaneAccount    `json:"user,omitempty"`
	Group    *butaneAccount    `json:"group,omitempty"`
}

const homes = "/var/home/"

// pathEntry gives what is in a home to its user.
func pathEntry(name string) butanePath {
	entry := butanePath{Path: name}
	belowHomes, inHome := strings.CutPrefix(name, homes)
	if inHome {
		user, _, _ := strings.Cut(belowHomes, "/")
		entry.User = &butaneAccount{Name: user}
		entry.Group = entry.User
	}
	return entry
}

// butane returns the config as JSON, which is YAML too.
func (c *config) butane(t *testing.T) string {
	var users []butaneAccount
	for _, name := range slices.Sorted(maps.Keys(c.users)) {
		if c.users[name] != coreUID {
			users = append(users, butaneAccount{Name: name, UID: c.users[name]})
		}
	}
	document := struct {
		Variant string                     `json:"variant"`
		Version string                     `json:"version"`
		Passwd  map[string][]butaneAccount `json:"passwd"`
		Storage map[string][]butanePath    `json:"storage"`
		Systemd map[string][]butaneUnit    `json:"systemd"`
	}{
		Variant: "fcos",
		Version: "1.6.0",
		Passwd:  map[string][]butaneAccount{"users": users},
		Storage: map[string][]butanePath{"files": c.fileEntries(), "links": c.linkEntries(), "directories": c.homeFolders()},
		Systemd: map[string][]butaneUnit{"units": c.units},
	}
	text, err := json.MarshalIndent(document, "", " ")
	require.NoError(t, err)
	return string(text)
}

func (c *config) fileEntries() []butanePath {
	var entries []butanePath
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		entry := pathEntry(name)
		if c.files[name] != "" {
			entry.Contents = map[string]string{"inline": c.files[name]}
		}
		entry.Mode = 0o644
		if strings.HasPrefix(c.files[name], "#!") {
			entry.Mode = 0o755
		}
		entries = append(entries, entry)
	}
	return entries
}

func (c *config) linkEntries() []butanePath {
	var entries []butanePath
	for _, name := range slices.Sorted(maps.Keys(c.links)) {
		entry := pathEntry(name)
		entry.Target = c.links[name]
		entries = append(entries, entry)
	}
	return entries
}

// homeFolders declares each folder on the way to a path in a home, as real configs do. Root would own it otherwise.
func (c *config) homeFolders() []butanePath {
	folders := map[string]bool{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(c.files)), slices.Collect(maps.Keys(c.links))) {
		for dir := path.Dir(name); strings.HasPrefix(path.Dir(dir), homes); dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	var entries []butanePath
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		entries = append(entries, pathEntry(dir))
	}
	return entries
}
