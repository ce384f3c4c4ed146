package sources

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/simmer-gitops/simmer/internal/credentials/keyfile"
	"github.com/simmer-gitops/simmer/internal/text/utf"
)

const systemKnownHosts = "/etc/ssh/ssh_known_hosts"

// knownHosts are the host keys to trust. Simmer never adds to them.
type knownHosts struct {
	keys  *knownhosts.HostKeyDB
	files []string
}

// readKnownHosts reads the named file, or else those of the user's and the system's that are readable.
func readKnownHosts(named string) (knownHosts, error) {
	hosts := knownHosts{files: []string{named}}
	if named == "" {
		hosts.files = append(userSSHFiles("known_hosts"), systemKnownHosts)
	} else if _, err := keyfile.Read("--known-hosts", named); err != nil {
		return hosts, err
	}
	var paths []string
	for _, path := range hosts.files {
		content, err := keyfile.Raw(path)
		if err != nil {
			continue
		}
		// The library reads only from files, and takes a byte order mark for part of a host's name.
		if text := utf.Decode(content); !bytes.Equal(text, content) {
			path, err = temporaryCopy(text)
			if err != nil {
				return hosts, fmt.Errorf("the known hosts start with a byte order mark: remove it (%w)", err)
			}
			defer os.Remove(path)
		}
		paths = append(paths, path)
	}
	var err error
	hosts.keys, err = knownhosts.NewDB(paths...)
	if err != nil {
		return hosts, fmt.Errorf("%w: correct that line, or name another file with --known-hosts", err)
	}
	return hosts, nil
}

func temporaryCopy(content []byte) (string, error) {
	file, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// algorithms returns the host key types to accept. Those of the known keys come first, or a host
// with several keys could present one that looks changed. The others are accepted too, so that
// the error for an unknown key can give its fingerprint.
func (h knownHosts) algorithms(hostPort string) []string {
	algorithms := h.keys.HostKeyAlgorithms(hostPort)
	for _, other := range []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	} {
		if !slices.Contains(algorithms, other) {
			algorithms = append(algorithms, other)
		}
	}
	return algorithms
}

func (h knownHosts) check(hostPort string, remote net.Addr, key ssh.PublicKey) error {
	err := h.keys.HostKeyCallback()(hostPort, remote, key)
	host := knownhosts.Normalize(hostPort)
	shown := key.Type() + " " + ssh.FingerprintSHA256(key)
	name, port, _ := net.SplitHostPort(hostPort)
	add := fmt.Sprintf("`ssh-keyscan -p %s %s >> %s`", port, name, h.files[0])
	switch {
	case knownhosts.IsHostUnknown(err):
		return fmt.Errorf("the host key of %s (%s) is not in %s. "+
			"If that is the server's fingerprint, add it with %s, or name another file with --known-hosts",
			host, shown, strings.Join(h.files, " or "), add)
	case knownhosts.IsHostKeyChanged(err):
		return fmt.Errorf("the host key of %s has changed to %s, so this may be another machine. "+
			"If the server's key was replaced, remove the old one from %s with `ssh-keygen -R %s -f FILE` "+
			"and add the new with %s",
			host, shown, strings.Join(h.files, " or "), shellQuote(host), add)
	}
	return err
}
