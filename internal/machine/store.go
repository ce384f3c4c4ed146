package machine

import (
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/machine/rootfs"
)

// StateDir is where a machine keeps its config, its journal and what it replaced.
const StateDir = "/var/lib/simmer"

const (
	formatVersion = 1

	stateFile    = "state.json"
	originalsDir = "originals"
	archiveDir   = "archive"
	// workDir holds all that belongs to the change in flight.
	workDir       = "work"
	journalFile   = "work/journal.json"
	nextStateFile = "work/state.json"
	nextArchive   = "work/archive"
	downloadsDir  = "work/downloads"

	// The archive keeps the newest change whatever its size, and older ones within these bounds.
	archiveChanges = 100
	archiveBytes   = 256 << 20
)

func private(mode int) rootfs.Access { return rootfs.Access{Mode: mode, UID: -1, GID: -1} }

// store is the state directory.
type store struct {
	fs  *rootfs.FS
	dir string
}

func (m *Machine) openStore() (*store, error) {
	dir, err := rootfs.Follow(m.fs, StateDir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", StateDir, err)
	}
	return &store{m.fs, dir}, nil
}

func (s *store) path(names ...string) string { return path.Join(s.dir, path.Join(names...)) }

func (s *store) create() error {
	if err := s.fs.MkdirAll(s.dir, private(0o755)); err != nil {
		return err
	}
	if info, err := s.fs.Stat(s.dir); err != nil || info.Mode == 0o700 {
		return err
	}
	return s.fs.SetAccess(s.dir, private(0o700))
}

type versioned struct {
	Version int `json:"version"`
}

// decode refuses another version before it looks at anything else.
func decode[T state | journal | status | simulation](name string, data []byte) (*T, error) {
	var header versioned
	value := new(T)
	err := json.Unmarshal(data, &header)
	if header.Version > formatVersion {
		return nil, fmt.Errorf("%s has the format version %d, and this Simmer knows only %d: run a newer Simmer", name, header.Version, formatVersion)
	}
	if err != nil || header.Version != formatVersion || json.Unmarshal(data, value) != nil {
		return nil, damaged(name)
	}
	return value, nil
}

func damaged(name string) error {
	return fmt.Errorf("%s is damaged: restore it, or move %s away to have the node adopted again", name, StateDir)
}

func read[T state | journal](s *store, name string) (*T, error) {
	data, err := s.fs.ReadFile(s.path(name))
	if err != nil {
		return nil, err
	}
	return decode[T](s.path(name), data)
}

func write[T state | journal](s *store, name string, value *T) error {
	return s.fs.Put(s.path(name), private(0o600), func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

// readState gives an empty state for a first-seen machine.
func (s *store) readState() (*state, error) {
	current, err := read[state](s, stateFile)
	if rootfs.IsAbsent(err) {
		return &state{}, nil
	}
	return current, err
}

// cachedState spares each report the parsing of a config that can be large.
func (m *Machine) cachedState(s *store) (*state, error) {
	info, err := s.fs.Stat(s.path(stateFile))
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state == nil || m.stateStamp != info.Stamp {
		if m.state, err = s.readState(); err != nil {
			return nil, err
		}
		m.stateStamp = rootfs.Stamp{Size: -1}
		if settled(info.Stamp) {
			m.stateStamp = info.Stamp
		}
	}
	return m.state, nil
}

// keep stores bytes under a name in the state directory, unless they are there.
func (s *store) keep(name string, fill func(io.Writer) error) (content, error) {
	name = s.path(name)
	info, err := s.fs.Stat(name)
	if err == nil && info.Kind == rootfs.Absent {
		if err := s.fs.MkdirAll(path.Dir(name), private(0o700)); err != nil {
			return nil, err
		}
		if err := s.fs.Put(name, private(0o600), fill); err != nil {
			return nil, err
		}
		info, err = s.fs.Stat(name)
	}
	return wholeFile(name, info.Stamp), err
}

// move renames within the state directory, unless that has been done.
func (s *store) move(from, to string) error {
	if err := s.fs.Rename(s.path(from), s.path(to)); err != nil && !rootfs.IsAbsent(err) {
		return err
	}
	return s.fs.Sync(path.Dir(s.path(to)))
}

// dropUnusedOriginals removes the saved bytes that no path would get back.
func (s *store) dropUnusedOriginals() error {
	names, err := s.fs.List(s.path(originalsDir))
	if err != nil || len(names) == 0 {
		return err
	}
	current, err := s.readState()
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, held := range current.Paths {
		if held.Original != nil {
			used[held.Original.Digest] = true
		}
	}
	for _, name := range names {
		if !used[name] {
			if err := s.fs.RemoveAll(s.path(originalsDir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *store) trimArchive(mostChanges int, mostBytes int64) error {
	changes, err := s.fs.List(s.path(archiveDir))
	if err != nil {
		return err
	}
	slices.Reverse(changes)
	var total int64
	for i, change := range changes {
		size, err := s.sizeOf(s.path(archiveDir, change))
		if err != nil {
			return err
		}
		if total += size; i > 0 && (i >= mostChanges || total > mostBytes) {
			if err := s.fs.RemoveAll(s.path(archiveDir, change)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *store) sizeOf(name string) (int64, error) {
	info, err := s.fs.Stat(name)
	if err != nil || info.Kind != rootfs.Directory {
		return info.Stamp.Size, err
	}
	children, err := s.fs.List(name)
	var total int64
	for _, child := range children {
		size, err := s.sizeOf(path.Join(name, child))
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, err
}
