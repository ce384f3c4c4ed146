package sources

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
)

// draft collects the objects of one new commit outside the cache, so that a
// push that fails leaves nothing behind. Errors are kept, and its method commit returns them.
type draft struct {
	store *memory.Storage
	err   error
}

func newDraft() *draft { return &draft{store: memory.NewStorage()} }

func (d *draft) add(encode func(plumbing.EncodedObject) error) plumbing.Hash {
	encoded := d.store.NewEncodedObject()
	encodeErr := encode(encoded)
	hash, err := d.store.SetEncodedObject(encoded)
	d.err = errors.Join(d.err, encodeErr, err)
	return hash
}

func (d *draft) file(name string, content []byte) object.TreeEntry {
	hash := d.add(func(blob plumbing.EncodedObject) error {
		blob.SetType(plumbing.BlobObject)
		writer, err := blob.Writer()
		if err != nil {
			return err
		}
		_, err = writer.Write(content)
		return errors.Join(err, writer.Close())
	})
	return object.TreeEntry{Name: name, Mode: filemode.Regular, Hash: hash}
}

func (d *draft) tree(entries ...object.TreeEntry) plumbing.Hash {
	sort.Sort(object.TreeEntrySorter(entries))
	return d.add((&object.Tree{Entries: entries}).Encode)
}

// commit finishes the draft as an update of ref from parent to a new commit.
func (d *draft) commit(ref string, parent Commit, tree plumbing.Hash, by identity, message string) (move, error) {
	signature := object.Signature{Name: by.name, Email: by.mail, When: time.Now().UTC()}
	commit := object.Commit{Author: signature, Committer: signature, TreeHash: tree, Message: message}
	if parent != "" {
		commit.ParentHashes = []plumbing.Hash{parent.hash()}
	}
	hash := d.add(commit.Encode)
	if d.err != nil {
		return move{}, d.err
	}
	pack, err := encodePack(d.store, 0)
	return move{ref: ref, from: parent, to: commitOf(hash), pack: pack}, err
}

func encodePack(store *memory.Storage, deltaWindow uint) ([]byte, error) {
	var pack bytes.Buffer
	_, err := packfile.NewEncoder(&pack, store, false).Encode(slices.Collect(maps.Keys(store.Objects)), deltaWindow)
	return pack.Bytes(), err
}

// commitMessage keeps each part to one line, so that no text can pass for a trailer.
func commitMessage(subject, trailer string) string {
	subject = cmp.Or(oneLine(subject), "Update")
	if trailer == "" {
		return subject + "\n"
	}
	return subject + "\n\n" + trailer + "\n"
}

// oneLine returns text as valid UTF-8 with no control characters.
func oneLine(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	return strings.Join(words, " ")
}
