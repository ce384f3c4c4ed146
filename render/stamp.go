package render

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/internal/text/redact"
)

// StampPath is where a new machine gets its stamp.
const StampPath = "/var/lib/simmer/stamp.json.gz"

const (
	stampVersion = 1
	// largestStamp bounds the JSON of a stamp, and each text that it tells of.
	largestStamp = 256 << 20
	// blank stands in an entry of a stamp for a text that was left out.
	blank = "-"
)

// ErrDamagedStamp gives no cause, since that could quote a secret.
var ErrDamagedStamp = errors.New(StampPath + " is damaged")

// Stamp tells which config a machine was provisioned from. User data is small, and the machine has the contents of
// its files, units and SSH keys anyway, so the stamp has only their digests. Recover puts the two together again.
type Stamp struct {
	Version int `json:"version"`
	// Config is the config's ID, and Node the name that it was rendered for, if it was for one.
	Config  string       `json:"config"`
	Node    string       `json:"node,omitempty"`
	Entries []stampEntry `json:"entries,omitempty"`
	// Secrets are those that Entries still use, such as a password hash.
	Secrets map[string]Secret `json:"secrets,omitempty"`
}

// stampEntry is an entry whose texts are blank.
type stampEntry struct {
	Entry
	// Texts are in the order of mapTexts.
	Texts []stampText `json:"texts,omitempty"`
	// Sum is the digest of an entry that has lost more than its texts: the source of a download, or its settings.
	Sum string `json:"sum,omitempty"`
}

// stampText describes a text as it was written, with its placeholders filled.
type stampText struct {
	Size   int         `json:"size"`
	Digest string      `json:"digest"`
	Fills  []stampFill `json:"fills,omitempty"`
}

// stampFill is where the value of a placeholder stands in a text.
type stampFill struct {
	Name string `json:"name"`
	At   int    `json:"at"`
	Size int    `json:"size"`
}

// Stamp returns the file at StampPath for a node. node may be "" if no entry uses its name.
func (c *Config) Stamp(node string) ([]byte, error) {
	stamp := &Stamp{Version: stampVersion, Config: c.ID, Node: node, Secrets: map[string]Secret{}}
	f := filler{config: c, node: node}
	for i := range c.Entries {
		entry := stampEntryOf(&c.Entries[i], f.fill)
		stamp.Entries = append(stamp.Entries, entry)
		for _, name := range entry.Placeholders() {
			if value, isSecret := c.Secrets[name]; isSecret {
				stamp.Secrets[name] = value
			}
		}
	}
	if f.err != nil {
		return nil, f.err
	}
	return stamp.encode()
}

func stampEntryOf(e *Entry, fill textMap) stampEntry {
	var stamped stampEntry
	stamped.Entry = e.mapTexts(func(text string) string {
		stamped.Texts = append(stamped.Texts, describeText(text, fill))
		return blank
	})
	// Moving a declaration must not change what a machine is provisioned with.
	stamped.Origins = nil
	if e.Settings != nil {
		stamped.Settings = []string{"as at the first boot"}
		stamped.Sum = sumOf(e)
	}
	stamped.File = mapRemotes(stamped.File, func(r *Remote) {
		*r = Remote{URL: stampedURL(e.File, r), Gzip: r.Gzip, Hash: r.Hash}
		stamped.Sum = sumOf(e)
	})
	return stamped
}

// stampedURL keeps a URL only if the file cannot be compared without a download, and the URL holds no credential.
func stampedURL(file *File, r *Remote) string {
	isNeeded := file.KeepsExisting || len(file.Parts) > 1
	if !isNeeded || strings.Contains(r.URL, markPrefix) || redact.Credentials(r.URL) != r.URL {
		return ""
	}
	return r.URL
}

func sumOf(e *Entry) string {
	enc := newEncoder()
	enc.entry(e)
	return enc.sum()[:24]
}

func digestOfText(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

func describeText(text string, fill textMap) stampText {
	var described stampText
	grown := 0
	for _, at := range markPattern.FindAllStringSubmatchIndex(text, -1) {
		size := len(fill(text[at[0]:at[1]]))
		described.Fills = append(described.Fills, stampFill{Name: text[at[2]:at[3]], At: at[0] + grown, Size: size})
		grown += size - (at[1] - at[0])
	}
	filled := fill(text)
	described.Size = len(filled)
	described.Digest = digestOfText(filled)
	return described
}

// mapTexts copies the entry with change applied to each text that a machine holds by itself: a whole file, a unit, a
// drop-in or an SSH key. A fragment is not among them, nor a key from a secret, which can be several lines.
func (e *Entry) mapTexts(change func(string) string) Entry {
	out := e.mapText(func(text string) string { return text })
	apply := func(text *string) {
		if *text != "" {
			*text = change(*text)
		}
	}
	switch {
	case out.File != nil && !out.File.KeepsExisting && len(out.File.Parts) == 1 && len(out.File.Parts[0].Data) > 0:
		out.File.Parts[0].Data = []byte(change(string(out.File.Parts[0].Data)))
	case out.Unit != nil:
		apply(&out.Unit.Contents)
		for i := range out.Unit.Dropins {
			apply(&out.Unit.Dropins[i].Contents)
		}
	case out.User != nil:
		for i, key := range out.User.SSHKeys {
			if !strings.Contains(key, markPrefix) {
				apply(&out.User.SSHKeys[i])
			}
		}
	}
	return out
}

func (s *Stamp) encode() ([]byte, error) {
	var packed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return nil, err
	}
	err = errors.Join(json.NewEncoder(zipper).Encode(s), zipper.Close())
	return packed.Bytes(), err
}

// ParseStamp reads the file at StampPath. The error is ErrDamagedStamp, or says that a newer Simmer wrote it.
func ParseStamp(packed []byte) (*Stamp, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, ErrDamagedStamp
	}
	data, err := io.ReadAll(io.LimitReader(unzipper, largestStamp))
	if err != nil {
		return nil, ErrDamagedStamp
	}
	stamp, err := format.DecodeJSON[Stamp](StampPath, data, stampVersion)
	if format.IsNewer(err) {
		return nil, err
	}
	isDamaged := func(e stampEntry) bool { return !e.isWhole() }
	if err != nil || stamp.Version < 1 || PoolOf(stamp.Config) == "" || slices.ContainsFunc(stamp.Entries, isDamaged) {
		return nil, ErrDamagedStamp
	}
	return &stamp, nil
}

// isWhole reports whether the entry has the one field that its kind calls for, and a description of each text.
func (e *stampEntry) isWhole() bool {
	texts := 0
	e.mapTexts(func(text string) string {
		texts++
		return text
	})
	kind := e.Kind
	if kind == KindMountUnit {
		kind = KindUnit
	}
	sameFields := e.fields() == EntryWithKey(Key{Kind: kind}).fields()
	return sameFields && texts == len(e.Texts) && !slices.ContainsFunc(e.Texts, stampText.isDamaged)
}

// fields tells which of the entry's fields are set.
func (e *Entry) fields() [7]bool {
	return [...]bool{
		e.File != nil, e.Directory != nil, e.Link != nil, e.Unit != nil,
		e.User != nil, e.Group != nil, e.KernelArguments != nil,
	}
}

func (t stampText) isDamaged() bool {
	end := 0
	for _, fill := range t.Fills {
		if fill.At < end || fill.Size < 0 || fill.At > t.Size || fill.Size > t.Size-fill.At {
			return true
		}
		end = fill.At + fill.Size
	}
	return t.Size < 0 || t.Size > largestStamp
}
