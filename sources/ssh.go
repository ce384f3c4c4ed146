package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/simmer-gitops/simmer/internal/credentials/keyfile"
)

// sshConnector makes a connection for each call. go-git's own client is of no use
// here: its handshake ignores the context, and only global state can bound it.
type sshConnector struct {
	hostPort, user, path string
	access               Access
}

func newSSHConnector(addr address, access Access) (connector, error) {
	name := cmp.Or(access.Username, addr.endpoint.User)
	if name == "" {
		current, err := user.Current()
		if err != nil {
			return nil, errors.New("the repository's URL names no user: write it as git@HOST:PATH")
		}
		name = current.Username
	}
	hostPort := net.JoinHostPort(addr.endpoint.Host, strconv.Itoa(addr.endpoint.Port))
	return sshConnector{hostPort: hostPort, user: name, path: addr.endpoint.Path, access: access}, nil
}

func (c sshConnector) newClient() (gitClient, error) { return c, nil }
func (sshConnector) close()                          {}
func (sshConnector) secrets() []string               { return nil }

func (c sshConnector) advice(err error) string {
	// The library gives this error no type.
	if strings.Contains(err.Error(), "unable to authenticate") {
		return fmt.Sprintf("the server took no key for the user %q: "+
			"add the public key there, or name another with --ssh-key-file", c.user)
	}
	return ""
}

func (c sshConnector) uploadPack(ctx context.Context) (uploadSession, error) {
	return c.start(ctx, transport.UploadPackServiceName)
}

func (c sshConnector) receivePack(ctx context.Context) (receiveSession, error) {
	return c.start(ctx, transport.ReceivePackServiceName)
}

// start runs a git service on the remote. The connection ends with ctx.
func (c sshConnector) start(ctx context.Context, service string) (*sshSession, error) {
	hosts, err := readKnownHosts(c.access.KnownHostsFile)
	if err != nil {
		return nil, err
	}
	keys, err := c.keys(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := dialUntilDone(ctx, "tcp", c.hostPort)
	if err != nil {
		return nil, err
	}
	secured, channels, requests, err := ssh.NewClientConn(conn, c.hostPort, &ssh.ClientConfig{
		User:              c.user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(keys...)},
		HostKeyCallback:   hosts.check,
		HostKeyAlgorithms: hosts.algorithms(c.hostPort),
	})
	if err != nil {
		return nil, err
	}
	return startSSHSession(ssh.NewClient(secured, channels, requests), service, c.path)
}

// dialUntilDone returns a connection that is closed when ctx ends.
func dialUntilDone(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// keys returns the named key alone, or else the agent's and the user's own.
func (c sshConnector) keys(ctx context.Context) ([]ssh.Signer, error) {
	if c.access.SSHKeyFile != "" {
		key, err := readPrivateKey(c.access.SSHKeyFile)
		return []ssh.Signer{key}, err
	}
	keys, agentErr := agentKeys(ctx)
	for _, path := range userSSHFiles("id_ed25519", "id_ecdsa", "id_rsa") {
		if key, err := readPrivateKey(path); err == nil {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		err := errors.New("there is no SSH key: name one with --ssh-key-file, or give one to the agent with ssh-add")
		return nil, errors.Join(err, agentErr)
	}
	return keys, nil
}

func readPrivateKey(path string) (ssh.Signer, error) {
	content, err := keyfile.Read("--ssh-key-file", path)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(content)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, fmt.Errorf("--ssh-key-file: %s has a passphrase: "+
			"leave the flag out, and give the key to the agent with ssh-add", path)
	}
	if err != nil {
		return nil, fmt.Errorf("--ssh-key-file: %s holds no Ed25519, ECDSA or RSA private key: "+
			"name the file without .pub", path)
	}
	return key, nil
}

func agentKeys(ctx context.Context) (keys []ssh.Signer, err error) {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil, nil
	}
	conn, err := dialUntilDone(ctx, "unix", socket)
	if err == nil {
		keys, err = agent.NewClient(conn).Signers()
	}
	if err != nil {
		return nil, fmt.Errorf("(the agent did not answer: %w)", err)
	}
	return keys, nil
}

// userSSHFiles returns paths in ~/.ssh, or none if the user has no home.
func userSSHFiles(names ...string) (paths []string) {
	home, err := os.UserHomeDir()
	if err != nil {
		// systemd gives a service of root's no HOME.
		current, err := user.Current()
		if err != nil {
			return nil
		}
		home = current.HomeDir
	}
	for _, name := range names {
		paths = append(paths, filepath.Join(home, ".ssh", name))
	}
	return paths
}
