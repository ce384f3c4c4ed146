//go:build linux

package nspawn

import (
	"crypto/rand"
	"strings"
)

// SSHKey is a key pair whose private half is in one machine.
type SSHKey struct {
	// Public is a line for an authorized_keys file, without its newline.
	Public string
	file   string
}

// NewSSHKey makes a key that no user has yet.
func (m *Machine) NewSSHKey() SSHKey {
	m.t.Helper()
	file := "/var/lib/testbed/key-" + rand.Text()
	m.MustRun("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", file)
	return SSHKey{Public: strings.TrimSpace(m.ReadFile(file + ".pub")), file: file}
}

// Login logs in through the machine's own sshd.
func (m *Machine) Login(user string, key SSHKey) error {
	_, err := m.Run("ssh", "-i", key.file, "-l", user, "-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "127.0.0.1", "true")
	return err
}
