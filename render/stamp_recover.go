package render

import (
	"maps"
	"slices"
	"strings"
)

// Recovered is the config that a machine was provisioned from, as far as that can still be told.
type Recovered struct {
	// Config has the ID of the stamp if all of it was found.
	Config *Config
	// Unknown holds the entries of which a part is lost, and a stand-in has taken its place.
	Unknown map[Key]bool
}

// TextReader returns the texts that a machine has in the places of a filled entry: its files, or the lines of its SSH
// keys. It can leave out those that are larger than a limit.
type TextReader func(e *Entry, limit int) []string

// Recover rebuilds the stamp's config from the texts on the machine, and from those that today's config still has.
// node is the machine's name today. If that was another at first, the old name stands in the config as plain text.
func (s *Stamp) Recover(today *Config, node string, read TextReader) Recovered {
	r := recovery{stamp: s, today: today, read: read, renamed: s.Node != node, secrets: map[string]Secret{}}
	// A secret that the machine does not tell of counts as unchanged.
	maps.Copy(r.secrets, today.Secrets)
	maps.Copy(r.secrets, s.Secrets)
	recovered := Recovered{Unknown: map[Key]bool{}}
	var entries []Entry
	for i := range s.Entries {
		entry, whole := r.entry(&s.Entries[i])
		if r.renamed {
			entry = entry.mapText(r.withOldName)
			entry.Name = FillName(entry.Name, s.Node)
		}
		if !whole {
			recovered.Unknown[entry.Key] = true
		}
		entries = append(entries, entry)
	}
	recovered.Config = NewConfig(PoolOf(s.Config), entries)
	recovered.Config.Secrets = r.secrets
	recovered.Config.Network = today.Network
	return recovered
}

// recovery is the state of one call to Recover.
type recovery struct {
	stamp   *Stamp
	today   *Config
	read    TextReader
	renamed bool
	secrets map[string]Secret
}

func (r *recovery) withOldName(text string) string {
	return strings.ReplaceAll(text, mark(nodeName), r.stamp.Node)
}

// entry returns an entry as it was, and whether all of it was found.
func (r *recovery) entry(stamped *stampEntry) (_ Entry, whole bool) {
	current := r.today.Lookup(stamped.Key)
	if stamped.Sum != "" && current != nil && sumOf(current) == stamped.Sum {
		return *current, true
	}
	found := r.findTexts(stamped, current)
	whole = stamped.Settings == nil
	texts := stamped.Texts
	entry := stamped.mapTexts(func(string) string {
		described := texts[0]
		texts = texts[1:]
		text, known := found[described.Digest]
		if !known || len(text) != described.Size {
			whole = false
			// To systemd and sshd this is a comment. Its size still tells an edit from a service's data.
			return strings.Repeat("#", described.Size)
		}
		return r.unfill(text, described.Fills)
	})
	return entry, whole
}

// findTexts returns the candidates for an entry's texts, by digest. It reads the machine only if it must.
func (r *recovery) findTexts(stamped *stampEntry, current *Entry) map[string]string {
	found := map[string]string{}
	if current != nil {
		// A text with a placeholder that has no value only fails to match.
		filled, _ := r.today.Fill(current, r.stamp.Node)
		filled.mapTexts(func(text string) string {
			found[digestOfText(text)] = text
			return text
		})
	}
	lacking := slices.DeleteFunc(slices.Clone(stamped.Texts), func(t stampText) bool { return found[t.Digest] != "" })
	if len(lacking) == 0 {
		return found
	}
	largest := slices.MaxFunc(lacking, func(a, b stampText) int { return a.Size - b.Size })
	filled, _ := (&Config{Secrets: r.stamp.Secrets}).Fill(&stamped.Entry, r.stamp.Node)
	for _, text := range r.read(&filled, largest.Size) {
		found[digestOfText(text)] = text
	}
	return found
}

// unfill puts the marks back into a text, and keeps the values of the secrets that stood there.
func (r *recovery) unfill(text string, fills []stampFill) string {
	var marked strings.Builder
	end := 0
	for _, fill := range fills {
		marked.WriteString(text[end:fill.At])
		marked.WriteString(mark(fill.Name))
		end = fill.At + fill.Size
		if fill.Name != nodeName {
			r.secrets[fill.Name] = Secret(text[fill.At:end])
		}
	}
	marked.WriteString(text[end:])
	return marked.String()
}
