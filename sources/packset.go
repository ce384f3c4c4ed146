package sources

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	// maxRecent bounds the objects that are kept as bases for the next deltas.
	maxRecent      = 4 << 20
	recentOverhead = 128
	// maxDeltaDepth is git's own limit.
	maxDeltaDepth = 4095
)

var errBadDelta = errors.New("a delta in a pack has no base")

// packSet reads the packs of a repository, and keeps them open. go-git's store opens
// a pack for each object, and reads every index again after each new pack.
type packSet struct {
	dir   billy.Filesystem
	packs []*openPack
	// listed is false when the folder may hold other packs than these.
	listed bool

	recent     map[packedAt]plainObject
	recentSize int
}

type openPack struct {
	name    string
	files   []billy.File
	index   *packIndex
	scanner *packfile.Scanner
}

type packedAt struct {
	pack   *openPack
	offset int64
}

// plainObject's content is shared, and must not be changed.
type plainObject struct {
	kind    plumbing.ObjectType
	content []byte
}

func (s *packSet) list() error {
	files, err := s.dir.ReadDir(packDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	known := map[string]*openPack{}
	for _, pack := range s.packs {
		known[pack.name] = pack
	}
	s.packs, err = nil, nil
	for _, file := range files {
		name, isPack := strings.CutSuffix(file.Name(), packSuffix)
		if !isPack {
			continue
		}
		pack := known[name]
		if delete(known, name); pack == nil {
			pack = &openPack{name: name}
			if openErr := pack.open(s.dir); openErr != nil {
				err = errors.Join(err, openErr)
				pack.close()
				continue
			}
		}
		s.packs = append(s.packs, pack)
	}
	for _, gone := range known {
		gone.close()
		s.recent, s.recentSize = nil, 0
	}
	s.listed = err == nil
	return err
}

func (p *openPack) open(dir billy.Filesystem) (err error) {
	for _, suffix := range []string{indexSuffix, packSuffix} {
		file, err := dir.Open(filepath.Join(packDir, p.name+suffix))
		if err != nil {
			return err
		}
		p.files = append(p.files, file)
	}
	p.scanner = packfile.NewScanner(p.files[1])
	p.index, err = openPackIndex(p.files[0])
	return err
}

func (p *openPack) close() {
	for _, file := range p.files {
		_ = file.Close() // It was only read.
	}
}

func (s *packSet) close() {
	for _, pack := range s.packs {
		pack.close()
	}
	*s = packSet{dir: s.dir}
}

func (s *packSet) find(hash plumbing.Hash) (packedAt, error) {
	if !s.listed {
		if err := s.list(); err != nil {
			return packedAt{}, err
		}
	}
	for _, pack := range s.packs {
		if offset, found, err := pack.index.find(hash); found || err != nil {
			return packedAt{pack, offset}, err
		}
	}
	return packedAt{}, plumbing.ErrObjectNotFound
}

// size inflates no more than the start of a delta.
func (s *packSet) size(hash plumbing.Hash) (int64, error) {
	at, err := s.find(hash)
	if err != nil {
		return 0, err
	}
	header, err := at.pack.scanner.SeekObjectHeader(at.offset)
	if err != nil {
		return 0, err
	}
	if !header.Type.IsDelta() {
		return header.Length, nil
	}
	delta, err := at.pack.scanner.ReadObject()
	if err != nil {
		return 0, err
	}
	defer delta.Close()
	// A delta starts with the size of its base, and that of its result.
	start := make([]byte, min(header.Length, 2*binary.MaxVarintLen64))
	if _, err := io.ReadFull(delta, start); err != nil {
		return 0, err
	}
	sizes := bytes.NewReader(start)
	_, baseErr := binary.ReadUvarint(sizes)
	size, err := binary.ReadUvarint(sizes)
	return int64(size), errors.Join(baseErr, err)
}

func (s *packSet) read(hash plumbing.Hash) (plainObject, error) {
	at, err := s.find(hash)
	if err != nil {
		return plainObject{}, err
	}
	type step struct {
		at    packedAt
		delta []byte
	}
	var steps []step
	object, known := s.recent[at]
	for !known {
		header, content, err := at.inflate()
		if err != nil {
			return plainObject{}, err
		}
		if !header.Type.IsDelta() {
			object = s.remember(at, plainObject{header.Type, content})
			break
		}
		if steps = append(steps, step{at, content}); len(steps) > maxDeltaDepth {
			return plainObject{}, errBadDelta
		}
		if at.offset, err = at.pack.baseOf(header); err != nil {
			return plainObject{}, err
		}
		object, known = s.recent[at]
	}
	for _, step := range slices.Backward(steps) {
		if object.content, err = packfile.PatchDelta(object.content, step.delta); err != nil {
			return plainObject{}, err
		}
		s.remember(step.at, object)
	}
	return object, nil
}

func (at packedAt) inflate() (*packfile.ObjectHeader, []byte, error) {
	header, err := at.pack.scanner.SeekObjectHeader(at.offset)
	if err != nil {
		return nil, nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, min(max(header.Length, 0), maxRecent)))
	_, _, err = at.pack.scanner.NextObject(content)
	return header, content.Bytes(), err
}

// baseOf looks in the same pack, as no stored pack is thin.
func (p *openPack) baseOf(delta *packfile.ObjectHeader) (int64, error) {
	if delta.Type == plumbing.OFSDeltaObject {
		return delta.OffsetReference, nil
	}
	offset, found, err := p.index.find(delta.Reference)
	if err == nil && !found {
		err = errBadDelta
	}
	return offset, err
}

// remember starts afresh when it is full, which costs one longer chain of deltas.
func (s *packSet) remember(at packedAt, object plainObject) plainObject {
	size := cap(object.content) + recentOverhead
	if size > maxRecent {
		return object
	}
	if s.recent == nil || s.recentSize+size > maxRecent {
		s.recent, s.recentSize = map[packedAt]plainObject{}, 0
	}
	s.recent[at], s.recentSize = object, s.recentSize+size
	return object
}
