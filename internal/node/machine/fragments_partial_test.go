package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLinesOfALostFragmentAreStillOurs(t *testing.T) {
	const names = "alice\nbob\ncarol\n"
	for name, test := range map[string]struct{ base, fragment, edited, repaired, removed string }{
		"the first is gone": {"o\n", names, "o\nbob\ncarol\n", "o\n" + names, "o\n"},
		"the last is gone":  {"o\n", names, "o\nalice\nbob\nz\n", "o\n" + names + "z\n", "o\nz\n"},
		"in the original":   {"bob\no\n", names, "bob\no\ncarol\n", "bob\no\n" + names, "bob\no\n"},
		"another section":   {"[a]\n", "x\ny\n", "[a]\nx\n[b]\ny\n", "[a]\nx\ny\n[b]\ny\n", "[a]\n[b]\ny\n"},
		"a block":           {"o\n", "a {\n x\n y\n}\n", "o\na {\n y\n}\n", "o\na {\n x\n y\n}\n", "o\na {\n}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			edited := func() *box {
				b := newBox(t)
				b.apply(config())
				b.put(subuid, test.base, 0o644)
				b.apply(config(appending(subuid, test.fragment)))
				b.put(subuid, test.edited, 0o644)
				return b
			}
			b := edited()
			b.apply(config(appending(subuid, test.fragment)))
			assert.Equal(t, test.repaired, b.read(subuid))
			assert.Empty(t, b.report(nil).Differences)

			b = edited()
			b.apply(config())
			assert.Equal(t, test.removed, b.read(subuid))

			b = edited()
			b.apply(config(appending(subuid, "new\n")))
			assert.Contains(t, b.read(subuid), "new\n")
			b.apply(config())
			assert.Equal(t, test.removed, b.read(subuid))
		})
	}
}

func TestUnendedFragmentKeepsItsPlace(t *testing.T) {
	b := newBox(t)
	b.put(subuid, "orig\n", 0o644)
	b.apply(config(appending(subuid, "a:3:4")))
	b.add(subuid, "\nbob:5:6\n")
	b.apply(config(appending(subuid, "a:3:5")))
	assert.Equal(t, "orig\na:3:5\nbob:5:6\n", b.read(subuid))
}
