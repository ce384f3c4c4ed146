package machine

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
)

func TestEntryThatIsDeclaredAnotherWayStaysInPlace(t *testing.T) {
	const text = "[Service]\nExecStart=/bin/app\n"
	dropin := unit(render.Unit{Name: "old.service", Dropins: []render.Dropin{{Name: "a.conf", Contents: text}}})
	for name, test := range map[string]struct {
		path    string
		entries []render.Entry
	}{
		"unit":    {etc + "old.service", []render.Entry{file(etc+"old.service", text), unit(render.Unit{Name: "old.service", Contents: text})}},
		"drop-in": {etc + "old.service.d/a.conf", []render.Entry{file(etc+"old.service.d/a.conf", text), dropin}},
		"home":    {"/var/home/core/x", []render.Entry{file("/home/core/x", text), file("/var/home/core/x", text)}},
	} {
		for _, before := range []string{"nothing", "an original", "the same file"} {
			for _, order := range []string{"forth", "back"} {
				t.Run(name+" over "+before+", "+order, func(t *testing.T) {
					entries := slices.Clone(test.entries)
					if order == "back" {
						slices.Reverse(entries)
					}
					b := newBox(t)
					b.mkdir("/var/home/core", etc+"old.service.d")
					b.symlink("/home", "var/home")
					if name == "drop-in" {
						b.put(vendor+"old.service", text, 0o644)
					}
					original := b.files()
					switch before {
					case "an original":
						b.put(test.path, "original", 0o600)
						original = b.files()
					case "the same file":
						b.put(test.path, text, 0o644)
					}
					f := b.fake("old.service")
					b.apply(config(entries[0]))
					written, inode := b.files(), b.stat(test.path)

					b.apply(config(entries[1]), "None")
					assert.Equal(t, written, b.files())
					assert.True(t, os.SameFile(inode, b.stat(test.path)), "a container that mounts it keeps seeing it")
					assert.False(t, slices.ContainsFunc(f.calls, func(call string) bool { return strings.HasPrefix(call, "Stop") }))

					b.apply(config(), "None")
					require.Equal(t, original[test.path], b.files()[test.path])
				})
			}
		}
	}
}
