package machine

import (
	"encoding/json"
	"fmt"
	"io"
	"path"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// StateDir is where a machine keeps its config, its journal and what it replaced.
const StateDir = "/var/lib/simmer"

const (
	formatVersion = 1
	// journalVersion2 is that of a journal which a Simmer that knows only the first version would misread.
	journalVersion2 = 2

	stateFile    = "state.json"
	originalsDir = "originals"
	archiveDir   = "archive"
	// workDir holds all that belongs to the change in flight.
	workDir       = "work"
	journalFile   = "work/journal.json"
	nextStateFile = "work/state.json"
	nextArchive   = "work/archive"
	downloadsDir  = "work/downloads"
)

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
	if err := s.fs.MkdirAll(s.dir, rootfs.ModeOnly(0o755)); err != nil {
		return err
	}
	if info, err := s.fs.Stat(s.dir); err != nil || info.Mode == 0o700 {
		return err
	}
	return s.fs.SetAccess(s.dir, rootfs.ModeOnly(0o700))
}

type versioned struct {
	Version int `json:"version"`
}

func (v versioned) version() int { return v.Version }

func (versioned) newestVersion() int { return formatVersion }

// document is what is stored as JSON, with a version.
type document interface {
	version() int
	newestVersion() int
}

// decode reads a stored document. wayOut tells the user what to do if it is damaged.
func decode[T document](name string, data []byte, wayOut string) (*T, error) {
	var kind T
	value, err := format.DecodeJSON[T](name, data, kind.newestVersion())
	if format.IsNewer(err) {
		return nil, err
	}
	// The cause is left out, since it could quote a secret.
	if err != nil || value.version() < formatVersion {
		return nil, damaged(name, wayOut)
	}
	return &value, nil
}

func read[T document](s *store, name, wayOut string) (*T, error) {
	data, err := s.fs.ReadFile(s.path(name))
	if err != nil {
		return nil, err
	}
	return decode[T](s.path(name), data, wayOut)
}

func write[T document](s *store, name string, value *T) error {
	return s.fs.Put(s.path(name), rootfs.ModeOnly(0o600), func(w io.Writer) error {
		return json.NewEncoder(w).Encode(value)
	})
}

// readState gives an empty state for a first-seen machine.
func (s *store) readState(name string) (*state, error) {
	current, err := read[state](s, name, stateWayOut)
	if rootfs.IsAbsent(err) {
		return &state{}, nil
	}
	return current, err
}

// readState returns a state that is ready for use.
func (m *Machine) readState(s *store, name string) (*state, error) {
	st, err := s.readState(name)
	if err == nil {
		m.convertLegacyTails(s, st)
	}
	return st, err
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
		m.state, err = m.readState(s, stateFile)
		if err != nil {
			return nil, err
		}
		m.stateStamp = rootfs.Stamp{Size: -1}
		if stampIsReliable(info.Stamp) {
			m.stateStamp = info.Stamp
		}
	}
	return m.state, nil
}

// putOnce stores bytes under a name in the state directory, unless they are there.
func (s *store) putOnce(name string, fill func(io.Writer) error) (content, error) {
	name = s.path(name)
	info, err := s.fs.Stat(name)
	if err == nil && info.Kind == rootfs.Absent {
		if err := s.fs.MkdirAll(path.Dir(name), rootfs.ModeOnly(0o700)); err != nil {
			return nil, err
		}
		if err := s.fs.Put(name, rootfs.ModeOnly(0o600), fill); err != nil {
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
