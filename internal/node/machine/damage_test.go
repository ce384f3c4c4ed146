package machine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// inState returns the paths in the state directory that match a pattern.
func (b *box) inState(pattern string) []string {
	found, err := filepath.Glob(b.path(StateDir + "/" + pattern))
	require.NoError(b.t, err)
	for i := range found {
		found[i] = strings.TrimPrefix(found[i], b.root)
	}
	return found
}

func TestDamagedOriginalIsNeverRestored(t *testing.T) {
	for name, damage := range map[string]func(string) error{
		"truncated": func(name string) error { return os.Truncate(name, 3) },
		"altered":   func(name string) error { return os.WriteFile(name, []byte("0riginal"), 0o600) },
		"deleted":   os.Remove,
	} {
		for want, mend := range map[string]func(b *box, saved string){
			"original": func(b *box, saved string) { b.put(saved, "original", 0o600) },
			"by hand":  func(b *box, _ string) { b.put("/etc/app.conf", "by hand", 0o644) },
		} {
			b := newBox(t)
			b.put("/etc/app.conf", "original", 0o644)
			b.apply(app("one"))
			saved := b.inState("originals/*")[0]
			require.NoError(t, damage(b.path(saved)))

			b.apply(app("two"))
			assert.Contains(t, b.refuse(config()), "file /etc/app.conf: its saved original in /var/lib/simmer/originals is damaged", name)
			assert.Contains(t, b.log.String(), saved)
			mend(b, saved)
			b.apply(config())
			assert.Equal(t, want, b.read("/etc/app.conf"), name)
		}
	}
}

func TestDamagedOriginalIsMendedWhereItsBytesAreAtHand(t *testing.T) {
	for _, source := range []string{"/usr/etc/app.conf", "/etc/twin"} {
		b := newBox(t)
		b.put("/etc/app.conf", "original", 0o644)
		b.put(source, "original", 0o644)
		b.apply(app("one"))
		b.put(b.inState("originals/*")[0], "ori", 0o600)
		b.apply(config(file("/etc/app.conf", "one"), file("/etc/twin", "x")))
		b.apply(config())
		assert.Equal(t, "original", b.read("/etc/app.conf"), source)
	}
}

func TestNodeOutlivesItsStatusFiles(t *testing.T) {
	for _, names := range [][]string{{"status.0"}, {"status.1"}, {"status.0", "status.1"}} {
		for _, inFlight := range []bool{false, true} {
			b, _ := runningApp(t)
			a := b.plan(app("one"))
			a.Requests.Repair = 3
			b.run(a)
			if inFlight {
				a = b.plan(app("two"), "Reboot")
				a.Requests.Repair = 3
				require.ErrorIs(t, b.machine.Apply(t.Context(), a), ErrRebooting)
			}
			for _, name := range names {
				require.NoError(t, os.Remove(b.path(StateDir+"/"+name)))
			}
			b.restart()
			require.NoError(t, b.throughReboots(b.machine.Resume(t.Context())), names)
			assert.Equal(t, node.Requests{Repair: 3}, b.report(nil).Requests, "an old request does not count again")
			b.apply(app("three"))
		}
	}
}

func TestWayOutOfADamagedStateFile(t *testing.T) {
	statuses := []string{"status.0", "status.1"}
	for name, test := range map[string]struct {
		damaged, deleted []string
		// wayOut are the files that the message says to delete.
		wayOut  []string
		message string
	}{
		"both statuses": {damaged: statuses, wayOut: statuses, message: "delete status.0 and status.1"},
		"journal":       {damaged: []string{journalFile}, wayOut: statuses, message: "delete status.0 and status.1"},
		"no journal":    {deleted: []string{journalFile}, wayOut: statuses, message: "journal.json is damaged or missing"},
		"state":         {damaged: []string{stateFile}, wayOut: []string{stateFile}, message: "state.json is damaged or missing: restore it, or delete it"},
	} {
		b, _ := runningApp(t)
		b.put("/etc/theirs", "original", 0o644)
		to := withApp(file("/etc/theirs", "ours"))
		require.ErrorIs(t, b.machine.Apply(t.Context(), b.plan(to, "Reboot")), ErrRebooting)
		remove := func(names []string) {
			for _, name := range names {
				require.NoError(t, os.Remove(b.path(StateDir+"/"+name)))
			}
		}
		remove(test.deleted)
		for _, name := range test.damaged {
			b.put(StateDir+"/"+name, `{"ver`, 0o600)
		}
		require.ErrorContains(t, b.machine.Resume(t.Context()), test.message, name)

		remove(test.wayOut)
		require.NoError(t, b.throughReboots(b.machine.Resume(t.Context())), name)
		b.apply(to)
		var saved []string
		for _, file := range append(b.inState("originals/*"), b.inState("salvage/*/work/.simmer-stash-*/*.old")...) {
			saved = append(saved, b.read(file))
		}
		assert.Contains(t, saved, "original", name)
	}
}

func TestOriginalsOutlastADeletedState(t *testing.T) {
	b := newBox(t)
	b.put("/etc/app.conf", "original", 0o644)
	b.apply(app("ours"))
	require.NoError(t, os.Remove(b.path(StateDir+"/"+stateFile)))
	b.apply(app("ours"))
	salvaged := b.inState("salvage/*/originals/*")
	require.Len(t, salvaged, 1)
	assert.Equal(t, "original", b.read(salvaged[0]))
	assert.Contains(t, b.log.String(), "set aside")
}
