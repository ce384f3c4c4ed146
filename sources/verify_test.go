package sources

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

func verifyHead(t *testing.T, r *Repository, keys string) error {
	t.Helper()
	return r.Verify(t.Context(), "default", latestSnapshot(t, r).Commit, gitbed.TempFile(t, keys))
}

func requireUntrusted(t *testing.T, err error, words string) {
	t.Helper()
	require.ErrorIs(t, err, ErrUntrusted)
	require.ErrorContains(t, err, words)
}

func TestSignatures(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := b.open(t)
	pgp, otherPGP, ssh, otherSSH := gitbed.NewPGPKey(t), gitbed.NewPGPKey(t), gitbed.NewSSHKey(t, "rsa", "-b", "2048"), gitbed.NewSSHKey(t, "ed25519")
	all := "\ufeff# the team\n" + otherPGP.Public + "\n" + otherSSH.Public + strings.ReplaceAll(pgp.Public, "\n", "\r\n") + "me@example.com " + ssh.Public
	requireUntrusted(t, verifyHead(t, r, all), "is not signed")

	for _, signer := range []gitbed.Signer{otherPGP, otherSSH} {
		b.SignWith(signer)
		b.Commit("Signed", nil)
		requireUntrusted(t, verifyHead(t, r, pgp.Public+ssh.Public), "which is not in --verify-keys")
		require.NoError(t, verifyHead(t, r, all))
	}
	for _, signer := range []gitbed.Signer{ssh, pgp} {
		b.SignWith(signer)
		signed := b.Commit("Signed", nil)
		edited := strings.Replace(b.Git("cat-file", "commit", signed), "\nSigned", "\nEdited", 1) + "\n"
		b.Git("update-ref", "refs/heads/main", b.Git("hash-object", "-t", "commit", "-w", gitbed.TempFile(t, edited)))
		requireUntrusted(t, verifyHead(t, r, all), "does not match its signature")
		b.Git("update-ref", "refs/heads/main", signed)
		require.NoError(t, verifyHead(t, r, all))
	}

	keys, err := parseSigners(pgp.Public)
	require.NoError(t, err)
	payload, signature, err := r.cache.signed(latestSnapshot(t, r).Commit)
	require.NoError(t, err)
	assert.Contains(t, keys.fault(payload, signature, time.Now().AddDate(2, 0, 0)), "has expired")
	requireUntrusted(t, verifyHead(t, r, all+pgp.Revoked(t)), "is revoked")
}

func TestSSHSignerLines(t *testing.T) {
	t.Parallel()
	b, key := newBed(t), gitbed.NewSSHKey(t, "ed25519")
	b.SignWith(key)
	b.Commit("Signed", nil)
	r := b.open(t)
	for front, want := range map[string]string{
		``:                                     "",
		`restrict,command="a b" `:              "",
		`a@example.com,*@example.org `:         "",
		`"A Name" namespaces="file,g*" `:       "",
		`me valid-after="20200101Z" `:          "",
		`me namespaces="file" `:                "does not allow in the namespace git",
		`namespaces="*,!git" `:                 "does not allow in the namespace git",
		`me VALID-BEFORE="202001011200" `:      "has expired",
		`me valid-after="29990101" `:           "is not valid yet",
		`me valid-before="soon" `:              ":1: write the time as",
		`me valid-until="20200101" `:           ":1: unknown option",
		`me cert-authority `:                   ":1: cert-authority is not supported",
		`cert-authority `:                      ":1: cert-authority is not supported",
		`@revoked `:                            ":1: this is no",
		`# `:                                   "there is no key",
		"\n" + readFileAt(t, key.File):         ":2: this is no",
		pgpKeyStart + "\n":                     ":1: this PGP key is damaged",
		pgpKeyStart + "\n" + pgpKeyEnd + "\n ": ":1: this PGP key is damaged",
	} {
		if err := verifyHead(t, r, front+key.Public); want == "" {
			require.NoError(t, err, front)
		} else {
			require.ErrorContains(t, err, want, front)
		}
	}
}

func TestRewoundBranch(t *testing.T) {
	t.Parallel()
	b, key := newBed(t), gitbed.NewSSHKey(t, "ed25519")
	b.SignWith(key)
	old, last := b.Commit("Old", nil), b.Commit("Last", nil)
	forcePush := func(revision string) {
		b.WorkGit("reset", "--quiet", "--hard", revision)
		b.WorkGit("push", "--quiet", "--force", "origin", "HEAD:main")
	}
	options := Options{URL: b.url, CacheDir: t.TempDir()}
	r := open(t, options)
	require.NoError(t, verifyHead(t, r, key.Public))
	require.NoError(t, setNote(t, r, "default", Commit(last), "done"))
	assert.Equal(t, "Update notes\n\nLatest: "+last+"\nVerified: "+last, b.Git("log", "-1", "--format=%B", "refs/notes/simmer/default"))

	// Taking away a commit that never passed is no rewind.
	b.SignWith(nil)
	unsigned := b.Commit("Unsigned", nil)
	requireUntrusted(t, verifyHead(t, r, key.Public), "is not signed")
	require.NoError(t, setNote(t, r, "default", Commit(unsigned), "failed"))
	forcePush(last)
	require.NoError(t, verifyHead(t, r, key.Public))

	forcePush(old)
	require.NoError(t, setNote(t, r, "default", Commit(old), "failed"))
	requireUntrusted(t, verifyHead(t, b.open(t), key.Public), "Rewinds: "+last)
	b.Git("update-ref", "-d", "refs/notes/simmer/default")
	require.NoError(t, r.Close())
	r = open(t, options)
	requireUntrusted(t, verifyHead(t, r, key.Public), "Rewinds: "+last)

	b.Commit("Unsigned\n\nRewinds: "+last, nil)
	b.SignWith(key)
	b.Commit("Of another commit\n\nRewinds: "+unsigned, nil)
	requireUntrusted(t, verifyHead(t, r, key.Public), "was rewound")
	b.Commit("Rewind\n\nRewinds: "+last, nil)
	b.Commit("Later", nil)
	require.NoError(t, verifyHead(t, r, key.Public))
	forcePush(last)
	requireUntrusted(t, verifyHead(t, r, key.Public), "was rewound")
}

func readFileAt(t *testing.T, path string) string {
	t.Helper()
	return readFile(t, os.DirFS(filepath.Dir(path)), filepath.Base(path))
}
