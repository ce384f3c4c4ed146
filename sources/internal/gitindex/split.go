package gitindex

import (
	"bytes"
	"encoding/binary"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
)

const wordBits = 64

// joinShared applies the entries of a split index to the shared index that its link names.
func joinShared(gitDir string, own []Entry, link []byte) ([]Entry, error) {
	in := bytes.NewBuffer(link)
	var id plumbing.Hash
	if err := binary.Read(in, binary.BigEndian, &id); err != nil || id.IsZero() {
		return own, err
	}
	shared, _, err := readFile(filepath.Join(gitDir, "sharedindex."+id.String()))
	if err != nil || in.Len() == 0 {
		return append(shared, own...), err
	}
	deleted, err := readBitmap(in, len(shared))
	if err != nil {
		return nil, err
	}
	replaced, err := readBitmap(in, len(shared))
	if err != nil {
		return nil, err
	}
	var joined []Entry
	for i, entry := range shared {
		if replaced[i] {
			if len(own) == 0 {
				return nil, errDamaged
			}
			// Replacements come first, in order, and have no names.
			own[0].Name = entry.Name
			entry, own = own[0], own[1:]
		}
		if !deleted[i] {
			joined = append(joined, entry)
		}
	}
	return append(joined, own...), nil
}

// readBitmap returns the first count bits of an EWAH bitmap. In that, a marker word
// gives a run of words that are all one bit, and how many plain words follow.
func readBitmap(in *bytes.Buffer, count int) ([]bool, error) {
	var header struct{ Bits, Words uint32 }
	if binary.Read(in, binary.BigEndian, &header) != nil || int64(header.Words)*wordBits/8 > int64(in.Len()) {
		return nil, errDamaged
	}
	words := make([]uint64, header.Words)
	var lastMarker uint32
	if binary.Read(in, binary.BigEndian, words) != nil || binary.Read(in, binary.BigEndian, &lastMarker) != nil {
		return nil, errDamaged
	}
	var bits []bool
	for len(words) > 0 && len(bits) < count {
		marker := words[0]
		runBit := marker&1 == 1
		runWords := uint64(uint32(marker >> 1))
		plainWords := marker >> 33
		if plainWords >= uint64(len(words)) {
			return nil, errDamaged
		}
		for range min(runWords*wordBits, uint64(count)) {
			bits = append(bits, runBit)
		}
		for _, word := range words[1 : 1+plainWords] {
			for bit := range wordBits {
				bits = append(bits, word>>bit&1 == 1)
			}
		}
		words = words[1+plainWords:]
	}
	return append(bits, make([]bool, count)...)[:count], nil
}
