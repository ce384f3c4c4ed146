package plan

import (
	"bytes"
	"io/fs"
	"path"

	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/render"
)

// Sources says where the files that a plan names can be seen.
type Sources struct {
	// Folder is the config folder, from the top of the repository.
	Folder string
	// Tree returns the whole of a commit.
	Tree func(commit string) (fs.FS, error)
	// ReadWorking reads a file of the config folder on disk. Only a plan of a working tree needs it.
	ReadWorking func(name string) ([]byte, error)
	// Address gives the web address of a file, from the top of the repository. Line 0 means the whole file.
	Address func(commit, file string, line int) string
}

// LinkSources makes the Markdown view link to the source of each change that is in a known commit.
// A removed entry's is in the base; live nodes do not say which commit theirs came from.
func (p *Plan) LinkSources(sources Sources) {
	type source struct {
		name    string
		removed bool
	}
	files := map[source]string{}
	older := p.removalsFromEarlierCommits()
	for change := range p.changes() {
		if older[change] {
			continue
		}
		at := source{change.origin.File, change.Op == render.Removed}
		commit := p.Commit
		if at.removed {
			commit = p.Base
		}
		if _, known := files[at]; !known {
			files[at] = sources.find(commit, at.name, p.WorkingTree && !at.removed)
		}
		if files[at] != "" {
			change.link = sources.Address(commit, files[at], change.origin.Line)
		}
	}
}

// removalsFromEarlierCommits finds the removals that are pending work of earlier commits.
// They get no link, as their source lines are not in the base.
func (p *Plan) removalsFromEarlierCommits() map[*Change]bool {
	removals := map[*Change]bool{}
	for _, pool := range p.Pools {
		for _, group := range pool.Groups {
			for i := range group.Changes {
				removals[&group.Changes[i]] = group.inherited && group.Changes[i].Op == render.Removed
			}
		}
	}
	return removals
}

// find returns a file's path in a commit, with no symlink in it, as a forge follows none.
// It returns "" if the commit lacks the file, or if the file was planned from disk and differs there.
func (s Sources) find(commit, name string, onDisk bool) string {
	if commit == "" {
		return ""
	}
	top, err := s.Tree(commit)
	if err != nil {
		return ""
	}
	file, info, err := tree.Resolve(top, path.Join(s.Folder, name))
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if !onDisk {
		return file
	}
	committed, err := tree.ReadResolved(top, file, info, yamldoc.MaxFileSize)
	if err != nil {
		return ""
	}
	working, err := s.ReadWorking(name)
	if err != nil || !bytes.Equal(yamldoc.Normalize(committed), yamldoc.Normalize(working)) {
		return ""
	}
	return file
}
