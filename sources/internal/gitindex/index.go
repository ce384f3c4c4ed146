// Package gitindex reads git's index. go-git refuses one that is split, is sparse or has
// no checksum, and drops the flag that git update-index --assume-unchanged sets.
package gitindex

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"
)

const (
	flagAssumeUnchanged = 0x8000
	flagExtended        = 0x4000
	flagsOfStage        = 0x3000
	flagSkipWorktree    = 0x4000 // among the extended flags
	flagIntentToAdd     = 0x2000 // among the extended flags
)

var errDamaged = errors.New("it is damaged")

// Entry is a file, a submodule or, in a sparse index, a whole folder.
type Entry struct {
	// Name is the path from the top of the work tree. A folder's ends in a slash.
	Name string
	Mode filemode.FileMode
	Hash plumbing.Hash
	// SkipWorktree and AssumeUnchanged each make git take Hash, whatever is on disk.
	SkipWorktree, AssumeUnchanged bool

	statData statData
	// mustRead is set if the file may have changed although its stat data has not. Git calls one such case racy.
	mustRead bool
}

// statData is a file's times and size when git last read it.
type statData struct {
	changed, modified time.Time
	size              uint32
}

// Unchanged reports whether git would take Hash for a file without reading it.
func (e Entry) Unchanged(info fs.FileInfo) bool {
	changed, known := changeTime(info)
	return !e.mustRead && e.statData.size == uint32(info.Size()) && e.statData.modified.Equal(info.ModTime()) &&
		(!known || e.statData.changed.Equal(changed))
}

// Read returns the entries of the index in a git folder, or none if there is no index yet.
func Read(gitDir string) ([]Entry, error) {
	file := filepath.Join(gitDir, "index")
	info, err := os.Stat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entries, link, err := readFile(file)
	if err == nil && link != nil {
		entries, err = joinShared(gitDir, entries, link)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the git index %s: %w; git status says more", file, err)
	}
	for i, entry := range entries {
		// The file may have been written again within the second. Git marks such an entry with the size 0 later on.
		if entry.statData.modified.Unix() >= info.ModTime().Unix() || entry.statData.size == 0 {
			entries[i].mustRead = true
		}
	}
	return entries, nil
}

// readFile also returns the link extension, if the index is split.
func readFile(file string) (entries []Entry, link []byte, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, nil, err
	}
	in := bytes.NewBuffer(data)
	var header struct {
		Signature      [4]byte
		Version, Count uint32
	}
	if binary.Read(in, binary.BigEndian, &header) != nil || string(header.Signature[:]) != "DIRC" {
		return nil, nil, errDamaged
	}
	if header.Version < 2 || header.Version > 4 {
		return nil, nil, fmt.Errorf("its version %d is not supported", header.Version)
	}
	var entry Entry
	for range header.Count {
		entry, err = readEntry(in, header.Version, entry.Name)
		if err != nil {
			return nil, nil, errDamaged
		}
		entries = append(entries, entry)
	}
	link, err = readExtensions(in)
	return entries, link, err
}

func readEntry(in *bytes.Buffer, version uint32, previous string) (Entry, error) {
	start := in.Len()
	var stored struct {
		Changed, Modified             [2]uint32
		Device, Inode, Mode, UID, GID uint32
		Size                          uint32
		Hash                          plumbing.Hash
		Flags                         uint16
	}
	if err := binary.Read(in, binary.BigEndian, &stored); err != nil {
		return Entry{}, err
	}
	var extended uint16
	if stored.Flags&flagExtended != 0 {
		if err := binary.Read(in, binary.BigEndian, &extended); err != nil {
			return Entry{}, err
		}
	}
	name, err := readName(in, version, previous)
	if version < 4 {
		const alignment = 8
		in.Next((alignment - (start-in.Len())%alignment) % alignment)
	}
	timeOf := func(t [2]uint32) time.Time { return time.Unix(int64(t[0]), int64(t[1])) }
	return Entry{
		Name:            name,
		Mode:            filemode.FileMode(stored.Mode),
		Hash:            stored.Hash,
		SkipWorktree:    extended&flagSkipWorktree != 0,
		AssumeUnchanged: stored.Flags&flagAssumeUnchanged != 0,
		statData:        statData{timeOf(stored.Changed), timeOf(stored.Modified), stored.Size},
		mustRead:        stored.Flags&flagsOfStage != 0 || extended&flagIntentToAdd != 0,
	}, err
}

// readName knows that version 4 stores only how a name differs from the one before.
func readName(in *bytes.Buffer, version uint32, previous string) (string, error) {
	prefix := ""
	if version == 4 {
		dropped, err := gitbinary.ReadVariableWidthInt(in)
		if err != nil || dropped < 0 || dropped > int64(len(previous)) {
			return "", errDamaged
		}
		prefix = previous[:len(previous)-int(dropped)]
	}
	rest, err := in.ReadString(0)
	if err != nil {
		return "", err
	}
	return prefix + rest[:len(rest)-1], nil
}

func readExtensions(in *bytes.Buffer) (link []byte, err error) {
	const checksumSize = len(plumbing.ZeroHash)
	for in.Len() > checksumSize {
		var header struct {
			Signature [4]byte
			Size      uint32
		}
		if binary.Read(in, binary.BigEndian, &header) != nil || int64(header.Size) > int64(in.Len()) {
			return nil, errDamaged
		}
		content := in.Next(int(header.Size))
		switch name := string(header.Signature[:]); {
		case name == "link":
			link = content
		// A capital marks an extension that a reader may pass over.
		case name != "sdir" && (name[0] < 'A' || name[0] > 'Z'):
			return nil, fmt.Errorf("its extension %q is not supported", name)
		}
	}
	if in.Len() != checksumSize {
		return nil, errDamaged
	}
	return link, nil
}
