// Package layout works out which machines the configs in a folder describe, and writes a Pool for each.
// It reads the files as they stand, since a config whose values are not filled in does not compile.
package layout

import (
	"io/fs"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
)

// Folder is a config folder that has no Pool.
type Folder struct {
	Tree fs.FS
	// Butane are the files that are Butane by their name or their header, whether they parse or not.
	Butane []string
	// Files are all files that are not ignored, sorted.
	Files []string
}

// Layout is the Pools for a folder.
type Layout struct {
	Pools []Pool
	// Steps are what the user has left to do. One that is an error keeps the Pools from loading or from starting.
	Steps diag.List
	// LeftOut are the configs that no Pool has, each with the reason.
	LeftOut diag.List
}

// Pool is the Pool of one machine.
type Pool struct {
	Name    string
	Configs []string
	// Node is the machine's name, or "" for a pool that takes every host.
	Node string
	// IsNodeGuessed is set if no config gives the hostname.
	IsNodeGuessed bool
	// Hostname is the text of /etc/hostname if a part of it is a placeholder, as in web-${number}.
	Hostname string
	Budget   string
	FilesDir string
	// Templates is empty but not nil if local files hold a declared name that must stay as it is.
	Templates   []string
	Vars        []Value
	Secrets     []Value
	SecretFiles []string
	// Unfilled are the local files, other than programs and units, that keep a name for which no value shows.
	Unfilled []string
	// IsPaused is set if a node would get text that the user has yet to rewrite.
	IsPaused bool
}

// Value is a placeholder that nothing fills.
type Value struct {
	Name string
	// UsedAt is one place that has it.
	UsedAt diag.Position
	// IsHostname is set if it is the whole of /etc/hostname, so that the node's name can fill it.
	IsHostname bool
}

// Find returns the Pools for a folder, or the faults of the configs that it cannot read.
// It guesses nothing then, as such a config may be the one that merges the others.
func Find(folder Folder) (Layout, diag.List) {
	s := &survey{Folder: folder, scans: map[string]*scan{}}
	if len(s.Butane) > maxConfigs {
		return Layout{}, tooLarge()
	}
	if faults := s.readConfigs(); faults.HasErrors() {
		return Layout{}, faults
	}
	if len(s.configs) > maxConfigs {
		return Layout{}, tooLarge()
	}
	s.linkMerges()
	machines := s.findMachines(s.roots())
	total := 0
	for _, m := range machines {
		if total += len(m.configs()); total > maxTotal {
			return Layout{}, tooLarge()
		}
	}
	listed := s.readListedValues(machines)
	hints := s.readHints()
	taken := map[string]bool{}
	var layout Layout
	for _, m := range machines {
		pool := m.pool(len(machines) == 1, taken)
		pool.FilesDir = s.filesDir(m, hints)
		edits := s.findValues(&pool, m, listed)
		pool.IsPaused = len(edits) > 0
		layout.Steps = slices.Concat(layout.Steps, m.repairs(), edits, s.missingFiles(m, pool.FilesDir))
		layout.Pools = append(layout.Pools, pool)
	}
	layout.Steps = append(append(layout.Steps, s.steps...).Sorted(), stepsIn(layout.Pools)...)
	layout.LeftOut = s.leftOut.Sorted()
	return layout, nil
}

// Limits on the configs of a folder, and on those of all Pools, where one that is shared counts for each.
const (
	maxConfigs = 2000
	maxTotal   = 20_000
)

func tooLarge() (faults diag.List) {
	faults.Errorf(diag.Position{},
		"Pools are worked out for up to %d configs, or %d if a shared one counts for each machine; write them by hand",
		maxConfigs, maxTotal)
	return faults
}

// survey is what is known of a folder.
type survey struct {
	Folder
	// configs are sorted by file.
	configs []*config
	// byBase holds Files by their last element, once that is needed.
	byBase         map[string][]string
	steps, leftOut diag.List
	// bytesRead counts the files that are no configs.
	bytesRead int
	texts     map[string]string
	scans     map[string]*scan
}

func (s *survey) leaveOut(c *config, reason string) {
	at := diag.Position{File: c.file}
	s.leftOut.Warnf(at, "%s", reason)
	if !c.isTemplate && len(c.repairs) > 0 {
		s.steps.Errorf(at, "name this file in .simmerignore, as it is not whole Butane and no Pool has it")
	}
}
