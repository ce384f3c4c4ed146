package machine

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/simmer-gitops/simmer/render"
)

const subuid = "/etc/subuid"

func appending(name string, fragments ...string) render.Entry {
	var parts []render.Part
	for _, fragment := range fragments {
		parts = append(parts, data(fragment))
	}
	return kept(name, nil, parts...)
}

func TestOnlyFragmentsAreCutOut(t *testing.T) {
	const stanza = "Host a\n  User x\n"
	large := strings.Repeat("padding\n", searchWindow/8-1)
	for name, test := range map[string]struct {
		base      string
		fragments []string
		// edited is what others make of the file; repaired is set if that is drift.
		edited, repaired, removed string
	}{
		"a line below":           {"base\n", []string{"a\n"}, "base\na\nother\n", "", "base\nother\n"},
		"lines above and below":  {"base\n", []string{"a\n"}, "new\nbase\na\nother", "", "new\nbase\nother"},
		"a line between two":     {"base\n", []string{"a\n", "b\n"}, "base\na\nother\nb\n", "", "base\nother\n"},
		"sorted":                 {"base\n", []string{"z\n", "a\n"}, "a\nbase\nz\n", "", "base\n"},
		"a line within one":      {"base\n", []string{"a\nb\n"}, "base\na\nother\nb\n", "", "base\nother\n"},
		"one of two is gone":     {"base\n", []string{"a\n", "b\n"}, "base\nb\nother\n", "base\na\nb\nother\n", "base\nother\n"},
		"commented out":          {"base\n", []string{"a\n"}, "base\n#a\n", "base\n#a\na\n", "base\n#a\n"},
		"the end of another":     {"hardcore:1\n", []string{"core:1\n"}, "hardcore:1\n", "hardcore:1\ncore:1\n", "hardcore:1\n"},
		"the start of another":   {"base\n", []string{"x=1"}, "base\nx=10\n", "base\nx=10\nx=1", "base\nx=10\n"},
		"another's copy":         {"base\n", []string{"a\n"}, "base\na\nother\na\n", "", "base\nother\na\n"},
		"there before":           {"a\nbase\n", []string{"a\n"}, "a\nbase\nother\n", "", "a\nbase\nother\n"},
		"after an unended line":  {"base", []string{"a\n"}, "basea\nother\n", "", "base\nother\n"},
		"with a break before it": {"base", []string{"\n", "a\n"}, "new\nbase\na\nother\n", "", "new\nbase\nother\n"},
		"in halves":              {"k=\nv\n", []string{"k=", "v\n"}, "k=\nv\nk=v\nother\n", "", "k=\nv\nother\n"},
		"a lone brace":           {"z {\n}\n", []string{"a {\n", "}\n"}, "z {\n}\na {\n}\nother\n", "", "z {\n}\nother\n"},
		"another's section": {
			"", []string{stanza}, "Host a\nHost b\n  User x\n", stanza + "Host b\n  User x\n", "Host b\n  User x\n",
		},
		"its lines were there":  {"a\nbase\nb\n", []string{"a\nb\n"}, "a\nbase\nb\n", "a\nbase\nb\na\nb\n", "a\nbase\nb\n"},
		"across a window's end": {"", []string{"a long fragment\n"}, "new\na long fragment\n" + large, "", "new\n" + large},
	} {
		t.Run(name, func(t *testing.T) {
			b, to := newBox(t), config(appending(subuid, test.fragments...))
			b.apply(config())
			b.put(subuid, test.base, 0o644)
			b.apply(to)
			b.put(subuid, test.edited, 0o644)
			assert.Equal(t, test.repaired != "", len(b.report(nil).Differences) > 0, "drift")
			b.apply(to)
			if test.repaired != "" {
				assert.Equal(t, test.repaired, b.read(subuid))
			}
			before := b.stat(subuid)
			b.apply(config(kept(subuid, new(0o600), to.Entries[0].File.Parts...)))
			assert.True(t, os.SameFile(before, b.stat(subuid)), "another mode moves no fragment")
			b.apply(config())
			assert.Equal(t, test.removed, b.read(subuid))
		})
	}
}

func TestChangedFragmentTakesTheOldOnesPlace(t *testing.T) {
	b, f := runningApp(t)
	b.put(subuid, "base\n", 0o644)
	b.apply(withApp(appending(subuid, "a\n", "c\n")))
	b.add(subuid, "first\n")
	b.apply(withApp(appending(subuid, "a\n", "b\n", "d\n")))
	assert.Equal(t, "base\na\nb\nd\nfirst\n", b.read(subuid))

	b.failAfter(f, func() { b.add(subuid, "second\n") }, appending(subuid, "a\n", "bad\n"))
	assert.Equal(t, "base\na\nb\nd\nfirst\nsecond\n", b.read(subuid))
	b.failAfter(f, func() { b.add(subuid, "third\n") })
	assert.Equal(t, "base\nfirst\nsecond\nthird\na\nb\nd\n", b.read(subuid))

	require.NoError(t, os.Remove(b.path(subuid)))
	b.apply(withApp(appending(subuid, "a\n", "b\n", "d\n")))
	assert.Equal(t, "base\nfirst\na\nb\nd\n", b.read(subuid), "a missing file is made of its original")
}

func TestAdoptionAppendsNothingTwice(t *testing.T) {
	for found, test := range map[string]struct{ adopted, removed string }{
		"base\na\nb\nother\n": {"base\na\nb\nother\n", "base\nother\n"},
		"a\nother\nb\nlast\n": {"a\nother\nb\nlast\n", "other\nlast\n"},
		"base\na\nother\n":    {"base\na\nother\nb\n", "base\nother\n"},
		"#a\nb\n":             {"#a\nb\na\n", "#a\n"},
	} {
		b, to := newBox(t), config(appending(subuid, "a\n", "b\n"))
		b.put(subuid, found, 0o644)
		assert.Equal(t, found == test.adopted, len(b.report(to).Differences) == 0, found)
		b.apply(to)
		assert.Equal(t, test.adopted, b.read(subuid))
		b.apply(config())
		assert.Equal(t, test.removed, b.read(subuid))
	}
}

func TestRemoteFragmentsAreFoundAnywhere(t *testing.T) {
	var downloads atomic.Int32
	served := map[string]string{"/a": "a\n", "/b": "long\n" + strings.Repeat("b\n", longestHead)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		fmt.Fprint(w, served[r.URL.Path])
	}))
	defer server.Close()
	b := newBox(t)
	remote := func(name string) render.Part {
		digest, err := b.machine.reader.digest(literal([]byte(served[name])))
		require.NoError(t, err)
		return render.Part{Remote: &render.Remote{URL: server.URL + name, Hash: digest}}
	}
	to := config(kept(subuid, nil, remote("/a"), data("inline\n"), remote("/b")), fileWith("/etc/whole", 0o644, remote("/a"), remote("/b")))
	found := "base\na\none\ninline\n" + served["/b"] + "two\n"
	b.put(subuid, found, 0o644)
	b.put("/etc/whole", "a\n"+served["/b"], 0o644)
	for range 2 {
		assert.Empty(t, b.report(to).Differences)
	}
	assert.EqualValues(t, 2, downloads.Load())
	b.apply(to)

	server.Close()
	b.put(subuid, "top\n"+found, 0o644)
	b.restart()
	assert.Empty(t, b.report(nil).Differences)
	b.apply(config())
	assert.Equal(t, "top\nbase\none\ntwo\n", b.read(subuid))
}

func TestOthersLinesOutlastEveryHistory(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "50"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(value))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		b := newBox(t)
		f := b.fake("app.service")
		b.put(subuid, "other 0\n", 0o644)
		b.apply(withApp())
		split := func() (others, ours []string) {
			for line := range strings.Lines(b.read(subuid)) {
				if strings.HasPrefix(line, "other") {
					others = append(others, line)
				} else {
					ours = append(ours, line)
				}
			}
			return others, slices.Sorted(slices.Values(ours))
		}
		others, _ := split()
		insert := func() {
			lines := slices.Collect(strings.Lines(b.read(subuid)))
			line := fmt.Sprintln("other", len(others), pick(t, "a", "b", "d"))
			b.put(subuid, strings.Join(slices.Insert(lines, rapid.IntRange(0, len(lines)).Draw(t, "at"), line), ""), 0o644)
			others, _ = split()
		}
		var declared []string
		for range 6 {
			fragments := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a\n", "b\n", "c\nd\n"}), rapid.ID).Draw(t, "fragments")
			entries := pick(t, []render.Entry{appending(subuid, fragments...)}, nil)
			insert()
			if pick(t, false, true) {
				b.failAfter(f, insert, entries...)
			} else {
				b.apply(withApp(entries...))
				declared = nil
				if entries != nil {
					declared = slices.Sorted(strings.Lines(strings.Join(fragments, "")))
				}
			}
			gotOthers, gotOurs := split()
			require.Equal(t, others, gotOthers)
			require.Equal(t, declared, gotOurs)
			require.Empty(t, b.report(nil).Differences)
		}
	})
}
