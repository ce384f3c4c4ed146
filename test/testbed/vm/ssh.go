//go:build linux

package vm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/simmer-gitops/simmer/internal/wait"
)

// loginTimeout ends an attempt to log in. QEMU accepts a connection long before the machine listens.
const loginTimeout = 30 * time.Second

// boot is one run of QEMU.
type boot struct {
	number int
	// powered ends with the boot.
	powered  context.Context
	cutPower context.CancelFunc

	// A login takes seconds under emulation, so the commands of a boot share one.
	mu     sync.Mutex
	client *ssh.Client
}

// Login logs in through the machine's own sshd.
func (m *Machine) Login(user, keyFile string) (*ssh.Client, error) {
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(key)
	if err != nil {
		return nil, err
	}
	connection, err := net.Dial("tcp", m.sshAddress)
	if err != nil {
		return nil, err
	}
	giveUp := time.AfterFunc(loginTimeout, func() { connection.Close() })
	defer giveUp.Stop()
	session, channels, requests, err := ssh.NewClientConn(connection, m.sshAddress, &ssh.ClientConfig{
		User:            user,
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(session, channels, requests), nil
}

// session opens a session of root's in that boot or a later one, and waits until the machine takes one.
func (m *Machine) session(ctx context.Context, number int) (*ssh.Session, error) {
	var lastErr error
	for {
		if b := m.current(); b.number >= number {
			session, err := m.sessionIn(b)
			if err == nil {
				return session, nil
			}
			lastErr = err
		}
		select {
		case <-m.off:
			return nil, fmt.Errorf("the machine is off: %w", cmp.Or(m.failure, context.Canceled))
		default:
		}
		if err := wait.For(ctx, time.Second); err != nil {
			return nil, fmt.Errorf("waiting for a login in boot %d: %w", number, cmp.Or(lastErr, err))
		}
	}
}

func (m *Machine) sessionIn(b *boot) (*ssh.Session, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.client == nil {
		client, err := m.Login("root", m.image.path("key"))
		if err != nil {
			return nil, err
		}
		context.AfterFunc(b.powered, func() { client.Close() })
		b.client = client
	}
	// A machine that has lost its network leaves the connection open, and silent.
	client := b.client
	giveUp := time.AfterFunc(loginTimeout, func() { client.Close() })
	defer giveUp.Stop()
	session, err := client.NewSession()
	if err != nil {
		client.Close()
		b.client = nil
	}
	return session, err
}

// AwaitBoot waits until that boot, or a later one, has started all its units.
func (m *Machine) AwaitBoot(number int) error {
	const script = `until systemctl is-system-running --wait | grep -qE 'running|degraded'; do sleep 1; done`
	_, err := m.run(number, nil, script)
	return err
}

// Run runs a shell script as root, and returns its standard output. The error holds its standard error.
// It waits until the machine can be reached; a script that a reboot cuts short fails.
func (m *Machine) Run(script string) (string, error) { return m.run(1, nil, script) }

// Pipe is Run with a standard input.
func (m *Machine) Pipe(stdin io.Reader, script string) (string, error) {
	return m.run(1, stdin, script)
}

func (m *Machine) run(bootNumber int, stdin io.Reader, script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	session, err := m.session(ctx, bootNumber)
	if err != nil {
		return "", err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { session.Close() })()
	var stderr strings.Builder
	session.Stdin = stdin
	session.Stderr = &stderr
	stdout, err := session.Output("set -e\n" + script)
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", script, err, strings.TrimSpace(stderr.String()))
	}
	return string(stdout), err
}
