package gitbed

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// SSH is a real sshd that lets the current user run git-shell and nothing else.
type SSH struct {
	URL string
	// Key is authorized at first, and KnownHosts holds the last of HostKeys.
	Key        SSHKey
	KnownHosts string
	HostKeys   []SSHKey

	repo             *Repo
	host, authorized string
}

const sshdConfig = `AuthorizedKeysFile "%s"
ForceCommand git shell -c "$SSH_ORIGINAL_COMMAND"
SetEnv GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null "HOME=%s"
AuthenticationMethods publickey
DisableForwarding yes
PermitUserRC no
StrictModes no
UsePAM no
`

// ServeSSH serves the repository on loopback until the test ends, with a host
// key of each kind, or an Ed25519 one. Each connection gets an sshd of its own.
func (r *Repo) ServeSSH(hostKeyKinds ...string) *SSH {
	r.t.Helper()
	testbed.SkipInShort(r.t, "sshd")
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		sshd, err = exec.LookPath("/usr/sbin/sshd")
		if err != nil {
			testbed.Unavailable(r.t, "sshd is not installed (Debian: openssh-server)")
		}
	}
	current, err := user.Current()
	require.NoError(r.t, err)
	// sshd runs each command through the login shell.
	entry, _ := exec.Command("getent", "passwd", current.Uid).Output()
	if regexp.MustCompile(`/(nologin|false)\n`).Match(entry) {
		testbed.Unavailable(r.t, "sshd needs a user with a login shell, and "+current.Username+" has none")
	}
	s := &SSH{repo: r, Key: NewSSHKey(r.t, "ed25519"), authorized: TempFile(r.t, "")}
	s.Authorize(s.Key)
	config := fmt.Sprintf(sshdConfig, s.authorized, r.t.TempDir())
	if len(hostKeyKinds) == 0 {
		hostKeyKinds = []string{"ed25519"}
	}
	for _, kind := range hostKeyKinds {
		key := NewSSHKey(r.t, kind)
		s.HostKeys = append(s.HostKeys, key)
		config += fmt.Sprintf("HostKey %q\n", key.File)
	}
	configFile := TempFile(r.t, config)
	logFile := filepath.Join(r.t.TempDir(), "log")
	r.checkSSHD(sshd, configFile)
	r.t.Cleanup(func() {
		if log, err := os.ReadFile(logFile); err == nil && r.t.Failed() {
			r.t.Logf("sshd:\n%s", log)
		}
	})
	address := serve(r.t, func(conn *net.TCPConn) {
		socket, err := conn.File()
		if err != nil {
			r.t.Error(err)
			return
		}
		defer socket.Close()
		command := exec.CommandContext(r.t.Context(), sshd, "-i", "-f", configFile, "-E", logFile)
		command.Stdin, command.Stdout = socket, socket
		_ = command.Run() // It fails whenever a client hangs up.
	})
	s.URL = "ssh://" + current.Username + "@" + address + r.URL
	s.host = "[" + strings.Replace(address, ":", "]:", 1)
	s.KnownHosts = TempFile(r.t, s.KnownHostsLine(s.HostKeys[len(s.HostKeys)-1]))
	return s
}

// checkSSHD also makes the empty folder that root's sshd needs, and that only
// its service would have made.
func (r *Repo) checkSSHD(sshd, configFile string) {
	r.t.Helper()
	output, err := exec.Command(sshd, "-t", "-f", configFile).CombinedOutput()
	if _, dir, missing := strings.Cut(string(output), "Missing privilege separation directory: "); missing {
		err = os.MkdirAll(strings.TrimSpace(dir), 0o755)
	}
	require.NoError(r.t, err, "%s", output)
}

// Authorize makes key the only one that the server takes.
func (s *SSH) Authorize(key SSHKey) {
	require.NoError(s.repo.t, os.WriteFile(s.authorized, []byte(key.Public), 0o600))
}

// KnownHostsLine says that key is the server's.
func (s *SSH) KnownHostsLine(key SSHKey) string { return s.host + " " + key.Public }
