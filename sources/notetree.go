package sources

import (
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// A note is a file named by its commit's ID. Git may split that name into
// folders of two digits to any depth (ab/cd/ef...), and reads a mix of depths.
const fanOutDigits = 2

// readNote returns the note below tree, where id is what is left of the name.
func readNote(o *objectStore, tree plumbing.Hash, id string) ([]byte, error) {
	entries, err := o.entries(tree)
	if err != nil {
		return nil, err
	}
	var folder plumbing.Hash
	for _, entry := range entries {
		if entry.Name == id && entry.Mode.IsFile() {
			return o.blob(entry.Hash)
		}
		if entry.Name == id[:fanOutDigits] && entry.Mode == filemode.Dir {
			folder = entry.Hash
		}
	}
	if folder.IsZero() || len(id) == fanOutDigits {
		return nil, nil
	}
	return readNote(o, folder, id[fanOutDigits:])
}

// editNotes returns the entries of tree with the notes replaced. It removes an
// old note at whatever depth it is, or git would show both. New notes go one
// folder down if fanOut is set, and otherwise into tree itself.
func editNotes(
	o *objectStore, builder *commitBuilder, tree plumbing.Hash, notes map[string][]byte, fanOut bool,
) ([]object.TreeEntry, error) {
	stored, err := o.entries(tree)
	if err != nil {
		return nil, err
	}
	entries := map[string]object.TreeEntry{}
	for _, entry := range stored {
		entries[entry.Name] = entry
	}

	below := map[string]map[string][]byte{}
	for id, content := range notes {
		delete(entries, id)
		folder, rest := id[:fanOutDigits], id[fanOutDigits:]
		existing, exists := entries[folder]
		canDescend := rest != "" && (existing.Mode == filemode.Dir || (fanOut && !exists))
		if len(content) > 0 && (!fanOut || !canDescend) {
			entries[id] = builder.file(id, content)
			content = nil
		}
		if canDescend {
			if below[folder] == nil {
				below[folder] = map[string][]byte{}
			}
			below[folder][rest] = content
		}
	}

	for folder, notes := range below {
		inside, err := editNotes(o, builder, entries[folder].Hash, notes, false)
		if err != nil {
			return nil, err
		}
		delete(entries, folder)
		if len(inside) > 0 {
			entries[folder] = object.TreeEntry{Name: folder, Mode: filemode.Dir, Hash: builder.tree(inside...)}
		}
	}
	return slices.Collect(maps.Values(entries)), nil
}
