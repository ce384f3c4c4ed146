package sources

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sort"

	"github.com/go-git/go-git/v5/plumbing"
)

// The layout of a pack index of version 2: a header, a count for each first
// byte, then the names, a checksum for each, their offsets, and the offsets past 2 GiB.
const (
	indexHeader = "\xfftOc\x00\x00\x00\x02"
	namesStart  = int64(len(indexHeader) + 256*4)
	nameSize    = int64(len(plumbing.Hash{}))
	largeOffset = 1 << 31
)

var errIndexFormat = errors.New("not a pack index of version 2")

// packIndex searches an index on disk. go-git would hold it all in memory, which grows with the history.
type packIndex struct {
	file io.ReaderAt
	// before counts the names below each first byte, and last all names.
	before [257]int64
}

func openPackIndex(file io.ReaderAt) (*packIndex, error) {
	start := make([]byte, namesStart)
	if _, err := file.ReadAt(start, 0); err != nil {
		return nil, err
	}
	counts, known := bytes.CutPrefix(start, []byte(indexHeader))
	if !known {
		return nil, errIndexFormat
	}
	index := &packIndex{file: file}
	for i := range 256 {
		index.before[i+1] = int64(binary.BigEndian.Uint32(counts[4*i:]))
	}
	return index, nil
}

// find returns where an object starts in the pack.
func (x *packIndex) find(hash plumbing.Hash) (offset int64, found bool, err error) {
	read := func(at int64, into []byte) []byte {
		if err == nil {
			_, err = x.file.ReadAt(into, at)
		}
		return into
	}
	first, total := x.before[hash[0]], x.before[256]
	var buffer plumbing.Hash
	i, found := sort.Find(int(max(0, x.before[int(hash[0])+1]-first)), func(i int) int {
		return bytes.Compare(hash[:], read(namesStart+(first+int64(i))*nameSize, buffer[:]))
	})
	if !found || err != nil {
		return 0, false, err
	}
	offsets := namesStart + total*(nameSize+4)
	offset = int64(binary.BigEndian.Uint32(read(offsets+(first+int64(i))*4, buffer[:4])))
	if offset >= largeOffset {
		offset = int64(binary.BigEndian.Uint64(read(offsets+total*4+(offset-largeOffset)*8, buffer[:8])))
	}
	return offset, err == nil, err
}
