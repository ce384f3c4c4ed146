package machine

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// forget makes a node that is on a config one that was provisioned with it, with or without a stamp.
func (b *box) forget(stamped *render.Config) {
	b.t.Helper()
	require.NoError(b.t, os.RemoveAll(b.path(StateDir)))
	b.restart()
	if stamped != nil {
		stamp, err := stamped.Stamp("n1")
		require.NoError(b.t, err)
		b.put(render.StampPath, string(stamp), 0o600)
	}
}

// planFromBirth writes what git has changed since the stamp, and what was edited on the node.
func (b *box) planFromBirth(to *render.Config, actions ...string) node.Assignment {
	b.t.Helper()
	birth := b.report(to).Birth
	require.NotNil(b.t, birth)
	a := node.Assignment{To: to, Born: birth.Config, Group: "group-" + to.ID, Actions: parseActions(actions...)}
	for _, change := range birth.Changes {
		a.Write = append(a.Write, change.Key)
	}
	for _, edit := range birth.Edits {
		if !slices.Contains(a.Write, edit.Key) {
			a.Write = append(a.Write, edit.Key)
		}
	}
	return a
}

// A node that joins late must end like its twin that was adopted at birth, also after later changes.
func TestALateNodeEndsLikeOneAdoptedAtBirth(t *testing.T) {
	t.Parallel()
	configs := rapid.Custom(drawConfig)
	edits := []string{"", "/etc/shared", "/etc/systemd/system/own.service"}
	for seed := range 15 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			requireLateLikeEarly(t, configs.Example(2*seed), configs.Example(2*seed+1), edits[seed%len(edits)])
		})
	}
}

func requireLateLikeEarly(t *testing.T, born, today *render.Config, edited string) {
	early := bornBox(t, born)
	early.forget(nil)
	early.apply(born)
	late := bornBox(t, born)
	late.forget(born)
	for _, b := range []*box{early, late} {
		if info, err := os.Lstat(b.path(edited)); err == nil && info.Mode().IsRegular() {
			b.put(edited, b.read(edited)+"# edited\n", info.Mode())
		}
	}

	// Both fail if a directory that adoption knows nothing of is in the way of a file.
	failure := early.run(early.plan(today)).Failure
	report := late.run(late.planFromBirth(today))
	require.Equal(t, failure == nil, report.Failure == nil, "%v and %v", failure, report.Failure)
	require.Equal(t, early.files(), late.files())
	if failure != nil {
		return
	}
	require.Empty(t, report.Differences)
	require.Equal(t, early.archived(), late.archived())
	require.NoFileExists(t, late.path(render.StampPath))

	early.apply(config())
	late.apply(config())
	require.Equal(t, early.files(), late.files())
}

// bornBox has a config on an OS that keeps a copy of its /etc.
func bornBox(t *testing.T, born *render.Config) *box {
	b := stockBox(t)
	b.mkdir("/usr/etc")
	copyTree(t, b.path("/etc"), b.path("/usr/etc"))
	b.apply(born)
	return b
}

func TestALateNodeLosesWhatAccountsAndTheKernelWereGiven(t *testing.T) {
	b := newBox(t)
	b.fake()
	born := config(
		user(render.User{Name: "ops", PasswordHash: "$6$old", Groups: []string{"wheel"}, SSHKeys: []string{"ssh-ed25519 AAAA"}}),
		group(render.Group{Name: "wheel"}), arguments([]string{"old"}, nil))
	b.apply(born, "Reboot")
	b.forget(born)
	assert.Empty(t, b.report(config()).Birth.Edits)

	require.Nil(t, b.run(b.planFromBirth(config(), "Reboot")).Failure)
	ops, err := b.system.User(t.Context(), "ops")
	require.NoError(t, err)
	assert.Equal(t, noPassword, ops.PasswordHash)
	assert.Empty(t, ops.Groups)
	assert.NoFileExists(t, b.path("/home/ops/"+b.system.SSHKeysFile()))
	assert.Empty(t, b.system.(*fakeSystem).running)
}

func TestALateNodeIsWholeAfterACrashAtAnyStep(t *testing.T) {
	for _, s := range []scenario{{name: "restart", app: "new"}, {name: "rollback", app: "broken"}} {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.actions = []string{"DaemonReload", "Restart app.service", "Reload web.service"}
			tr := s.start(t)
			to := tr.assignment.To
			tr.forget(tr.from)
			tr.assignment = tr.planFromBirth(to, s.actions...)
			changes := tr.report(to).Birth.Changes
			steps := 0
			tr.atEveryStep(tr.applyIt, func(at string) {
				if steps++; steps%9 != 0 {
					return
				}
				crashed := tr.fork()
				require.NoError(t, crashed.resume(t.Context()), at)
				report := crashed.report(to)
				if report.Current == nil {
					require.Equal(t, tr.oldFiles, crashed.files(), at)
					require.Equal(t, &node.Birth{Config: tr.from.ID, Changes: changes}, report.Birth, at)
					return
				}
				require.Equal(t, "new", s.app, at)
				require.Empty(t, report.Differences, at)
				require.NoFileExists(t, crashed.path("/etc/adopted"), at)
				require.NoFileExists(t, crashed.path(render.StampPath), at)
			})
			assert.Equal(t, s.app == "broken", tr.report(to).Failure != nil)
			assert.Greater(t, steps, 40)
		})
	}
}

func TestADownloadWithNoHashFollowsItsPinAndIsArchived(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "second") }))
	defer server.Close()
	remote := &render.Remote{URL: server.URL}
	born := config(fileWith("/opt/tool", 0o755, render.Part{Remote: remote}))
	today := born.Pinned(map[string]string{remote.ID(): fmt.Sprintf("sha256-%x", sha256.Sum256([]byte("second")))})
	b := newBox(t)
	b.put("/opt/tool", "second", 0o755)
	b.forget(born)
	assert.Equal(t, &node.Birth{Config: born.ID}, b.report(today).Birth)

	b.put("/opt/tool", "first", 0o755)
	birth := b.report(today).Birth
	assert.Empty(t, birth.Edits)
	assert.Equal(t, []node.BirthChange{{Key: born.Entries[0].Key, Op: render.Modified}}, birth.Changes)
	require.Nil(t, b.run(b.planFromBirth(today)).Failure)
	assert.Equal(t, "second", b.read("/opt/tool"))
	assert.Equal(t, map[string]string{"/opt/tool": "first"}, b.archived())
}

func TestAStampCountsOnlyOnAFirstSeenNodeAndAsItWasPlanned(t *testing.T) {
	born := config(file("/etc/old", "old"))
	b := newBox(t)
	b.apply(born)
	b.forget(born)
	planned := b.planFromBirth(config())

	b.forget(config(file("/etc/other", "old")))
	require.ErrorIs(t, b.machine.Apply(t.Context(), planned), node.ErrMismatch)
	b.put(render.StampPath, "garbled", 0o600)
	assert.Equal(t, &node.Birth{Fault: render.StampPath + " is damaged"}, b.report(born).Birth)

	b.apply(born)
	b.put(render.StampPath, "garbled", 0o600)
	assert.Nil(t, b.report(born).Birth)
}
