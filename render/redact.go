package render

import (
	"strings"

	"k8s.io/utils/ptr"

	"github.com/simmer-gitops/simmer/internal/text/redact"
)

// RedactContents redacts, in another program's message, whatever that quotes from the config's
// files, units, kernel arguments, URLs and secrets. The names of entries stay.
func (c *Config) RedactContents(message string) string {
	var contents, names []string
	collect := func(text string) string {
		contents = append(contents, text)
		return text
	}
	for i := range c.Entries {
		entry := &c.Entries[i]
		entry.mapText(collect)
		// mapText visits a file's bytes only if they hold a placeholder.
		for _, part := range ptr.Deref(entry.File, File{}).Parts {
			collect(string(part.Data))
		}
		names = append(names, entry.Name)
		for _, setting := range entry.Settings {
			if field, _, found := strings.Cut(setting, ": "); found {
				names = append(names, field)
			}
		}
		for _, dropin := range ptr.Deref(entry.Unit, Unit{}).Dropins {
			names = append(names, dropin.Name)
		}
	}
	c.Network.mapText(collect)
	for _, secret := range c.Secrets {
		collect(string(secret))
	}
	return redact.Echoes(message, contents, names)
}
