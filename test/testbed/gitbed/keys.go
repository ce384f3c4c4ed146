package gitbed

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// Signer is a key with which git can sign.
type Signer interface{ gitConfig() map[string]string }

// SignWith makes the clone sign its commits, or with nil stop signing them.
func (r *Repo) SignWith(signer Signer) {
	r.t.Helper()
	if signer == nil {
		r.WorkGit("config", "commit.gpgSign", "false")
		return
	}
	r.WorkGit("config", "commit.gpgSign", "true")
	for name, value := range signer.gitConfig() {
		r.WorkGit("config", name, value)
	}
}

// SSHKey is a key pair made by ssh-keygen.
type SSHKey struct {
	File   string // path of the private key
	Public string // a line of authorized_keys
}

// NewSSHKey makes a key of a kind such as ed25519, with more arguments for ssh-keygen.
func NewSSHKey(t testing.TB, kind string, more ...string) SSHKey {
	t.Helper()
	file := filepath.Join(t.TempDir(), "key")
	runTool(t, "ssh-keygen", append([]string{"-q", "-t", kind, "-N", "", "-C", "test key", "-f", file}, more...)...)
	writeScript(t, filepath.Join(filepath.Dir(file), "sign"), `SSH_AUTH_SOCK= exec ssh-keygen "$@"`)
	public, err := os.ReadFile(file + ".pub")
	require.NoError(t, err)
	return SSHKey{File: file, Public: string(public)}
}

func (k SSHKey) gitConfig() map[string]string {
	// ssh-keygen would otherwise ask the user's agent first.
	return map[string]string{
		"gpg.format":      "ssh",
		"user.signingKey": k.File,
		"gpg.ssh.program": filepath.Join(filepath.Dir(k.File), "sign"),
	}
}

// PGPKey is a key pair made by gpg, in a home of its own.
type PGPKey struct {
	Public string // armored
	home   string
}

// NewPGPKey makes an Ed25519 key that expires in a year.
func NewPGPKey(t testing.TB) PGPKey {
	t.Helper()
	// The path of the agent's socket must be short, and t.TempDir holds the test's name.
	home, err := os.MkdirTemp("", "gpg")
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = exec.Command("gpgconf", "--homedir", home, "--kill", "gpg-agent").Run()
		_ = os.RemoveAll(home) // The agent may be removing its sockets.
	})
	runTool(t, "gpg", "--homedir", home, "--batch", "--passphrase", "",
		"--quick-generate-key", "test@example.com", "ed25519", "sign", "1y")
	writeScript(t, filepath.Join(home, "sign"), `exec gpg --homedir "$(dirname "$0")" "$@"`)
	return PGPKey{Public: runTool(t, "gpg", "--homedir", home, "--armor", "--export"), home: home}
}

// Revoked returns the public key as it is after its revocation.
func (k PGPKey) Revoked(t testing.TB) string {
	t.Helper()
	certificates, err := filepath.Glob(filepath.Join(k.home, "openpgp-revocs.d", "*.rev"))
	require.NoError(t, err)
	require.Len(t, certificates, 1)
	certificate, err := os.ReadFile(certificates[0])
	require.NoError(t, err)
	// gpg puts a colon in front, against imports by accident.
	armed := bytes.Replace(certificate, []byte(":-----BEGIN"), []byte("-----BEGIN"), 1)
	runTool(t, "gpg", "--homedir", k.home, "--batch", "--import", TempFile(t, string(armed)))
	return runTool(t, "gpg", "--homedir", k.home, "--armor", "--export")
}

func (k PGPKey) gitConfig() map[string]string {
	return map[string]string{
		"gpg.format":      "openpgp",
		"user.signingKey": "test@example.com",
		"gpg.program":     filepath.Join(k.home, "sign"),
	}
}

func writeScript(t testing.TB, path, command string) {
	t.Helper()
	testbed.WriteProgram(t, path, "#!/bin/sh\n"+command+"\n")
}

func runTool(t testing.TB, name string, args ...string) string {
	t.Helper()
	testbed.SkipInShort(t, name)
	if _, err := exec.LookPath(name); err != nil {
		testbed.Unavailable(t, name+" is not installed")
	}
	var stderr bytes.Buffer
	command := exec.Command(name, args...)
	command.Stderr = &stderr
	output, err := command.Output()
	require.NoError(t, err, "%s: %s", name, &stderr)
	return string(output)
}
