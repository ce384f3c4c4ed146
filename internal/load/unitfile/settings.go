package unitfile

import "iter"

// Settings yields the keys and values of a section, in the order in which systemd reads them, drop-ins included.
func (u Unit) Settings(section string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, s := range u.settings {
			if s.Section == section && !yield(s.Key, s.Value) {
				return
			}
		}
	}
}
