package sources

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

const (
	byteOrderMark = "\ufeff"
	maxKeyFile    = 16 << 20
)

// Access says how to prove who is calling, and whom to trust. Each file is
// read again for every call to the remote.
type Access struct {
	// Username outranks the one in the URL. The default is "x-access-token"
	// with a token, and the current user's name over SSH.
	Username string
	// TokenFile holds a token or password for HTTPS.
	TokenFile string
	// CAFile holds PEM certificates to trust besides the system's.
	CAFile string
	// SSHKeyFile holds a private key. The default is the agent's keys and the
	// user's own.
	SSHKeyFile string
	// KnownHostsFile replaces the user's and the system's known_hosts.
	KnownHostsFile string
}

// routeTo refuses a setting that would have no effect on the address.
func routeTo(addr address, access Access, timeout time.Duration) (route, error) {
	protocol := addr.endpoint.Protocol
	isHTTP, isSSH := protocol == "http" || protocol == "https", protocol == "ssh"
	for _, setting := range []struct {
		flag, value string
		applies     bool
		needs       string
	}{
		{"--token-file", access.TokenFile, isHTTP, "an https URL"},
		{"--ca-file", access.CAFile, protocol == "https", "an https URL"},
		{"--ssh-key-file", access.SSHKeyFile, isSSH, "an ssh URL"},
		{"--known-hosts", access.KnownHostsFile, isSSH, "an ssh URL"},
		{"--username", access.Username, isSSH || access.TokenFile != "", "--token-file or an ssh URL"},
	} {
		if setting.value != "" && !setting.applies {
			return nil, fmt.Errorf("%s needs %s, and the repository is %s: leave it out, or change --repo", setting.flag, setting.needs, addr.name)
		}
	}
	switch {
	case isHTTP:
		return newHTTPRoute(addr, access, timeout)
	case isSSH:
		return newSSHRoute(addr, access)
	default:
		return localRoute{addr.endpoint}, nil
	}
}

// readKeyFile returns a file's text without a byte order mark. Its errors name
// the flag and not the path, which may be a secret given in the path's place.
func readKeyFile(flag, path string) ([]byte, error) {
	content, err := readRegularFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the file that %s names: %w", flag, err)
	}
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		return nil, fmt.Errorf("the file that %s names is UTF-16: save it as UTF-8", flag)
	}
	content = bytes.TrimPrefix(content, []byte(byteOrderMark))
	return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), nil
}

func readRegularFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it must be a regular file, since it is read again on each use")
	case info.Size() > maxKeyFile:
		return nil, fmt.Errorf("it is larger than %d MiB", maxKeyFile>>20)
	}
	return os.ReadFile(path)
}
