package sources

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

// address is where a remote is. Only user holds credentials.
type address struct {
	name     string
	endpoint transport.Endpoint
	user     *url.Userinfo
}

const supportedAddresses = "use a local path, a file://, http://, https:// or ssh:// URL, or USER@HOST:PATH"

// parseAddress never quotes what it refuses, since that may hold a password.
func parseAddress(raw string) (address, error) {
	if raw == "" {
		return address{}, errors.New("no repository was given: " + supportedAddresses)
	}
	scheme, rest, isURL := strings.Cut(raw, "://")
	if !isURL {
		if isSCPLike(raw) {
			return scpAddress(raw)
		}
		return localAddress(raw)
	}
	scheme = strings.ToLower(scheme)
	switch scheme {
	case "file":
		return fileAddress(raw)
	case "http", "https":
		return httpAddress(raw, rest)
	case "ssh":
		return sshAddress(raw)
	default:
		if strings.ContainsAny(scheme, ":@") {
			return address{}, errors.New("the repository's URL is malformed: " + supportedAddresses)
		}
		return address{}, fmt.Errorf("%s:// repositories are not supported: %s", scheme, supportedAddresses)
	}
}

// isSCPLike follows git: a colon before the first slash means ssh.
func isSCPLike(raw string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(raw), "/")
	return strings.Contains(first, ":") && filepath.VolumeName(raw) == ""
}

func localAddress(path string) (address, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return address{}, fmt.Errorf("finding the repository: %w", err)
	}
	return address{name: path, endpoint: transport.Endpoint{Protocol: "file", Path: path}}, nil
}

func fileAddress(raw string) (address, error) {
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Path == "" || (parsed.Host != "" && parsed.Host != "localhost") {
		return address{}, errors.New("a file URL needs an absolute path, as in file:///srv/config.git")
	}
	if hasDriveLetter := filepath.VolumeName(parsed.Path[1:]) != ""; hasDriveLetter {
		return localAddress(parsed.Path[1:])
	}
	return localAddress(parsed.Path)
}

func httpAddress(raw, afterScheme string) (address, error) {
	// A slash in a password would turn the rest of it into the path.
	_, path, _ := strings.Cut(afterScheme, "/")
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Hostname() == "" || strings.Contains(path, "@") || strings.ContainsAny(raw, "?#") {
		return address{}, errors.New("the repository's URL is malformed: write it as https://HOST/PATH, " +
			"and percent-encode '@', '?', '#', and any '/' in a password")
	}
	user := parsed.User
	parsed.User = nil
	name := strings.TrimRight(parsed.String(), "/")
	endpoint, err := transport.NewEndpoint(name)
	if err != nil {
		return address{}, fmt.Errorf("the repository's URL is malformed: %w", err)
	}
	endpoint.Path = strings.TrimRight(parsed.EscapedPath(), "/")
	return address{name: name, endpoint: *endpoint, user: user}, nil
}

const sshPort = 22

var (
	scpPattern      = regexp.MustCompile(`^(?:([^:/]+)@)?(\[[0-9A-Fa-f:.]+\]|[^@:/\[\]]+):(.+)$`)
	errMalformedSSH = errors.New("the repository's URL is malformed: " +
		"write it as ssh://USER@HOST[:PORT]/PATH or USER@HOST:PATH, with no password")
)

func sshAddress(raw string) (address, error) {
	parsed, err := url.Parse(raw)
	if err != nil || strings.ContainsAny(raw, "?#") {
		return address{}, errMalformedSSH
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), strconv.Itoa(sshPort)), 10, 16)
	if _, hasPassword := parsed.User.Password(); err != nil || hasPassword {
		return address{}, errMalformedSSH
	}
	path := parsed.Path
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	endpoint := transport.Endpoint{User: parsed.User.Username(), Host: parsed.Hostname(), Port: int(port), Path: path}
	return checkedSSHAddress(raw, endpoint)
}

func scpAddress(raw string) (address, error) {
	parts := scpPattern.FindStringSubmatch(raw)
	// A scheme in the host's place is a URL that lacks a slash.
	if parts == nil || slices.Contains([]string{"file", "http", "https", "ssh"}, parts[2]) {
		return address{}, errMalformedSSH
	}
	endpoint := transport.Endpoint{User: parts[1], Host: strings.Trim(parts[2], "[]"), Port: sshPort, Path: parts[3]}
	return checkedSSHAddress(raw, endpoint)
}

func checkedSSHAddress(name string, endpoint transport.Endpoint) (address, error) {
	// git would take a leading dash for an option, and an @ here is what is left of a password.
	isUnsafe := strings.HasPrefix(endpoint.Path, "-") || strings.Contains(endpoint.Path, "@")
	if endpoint.Host == "" || strings.Trim(endpoint.Path, "/") == "" || isUnsafe {
		return address{}, errMalformedSSH
	}
	endpoint.Protocol = "ssh"
	return address{name: name, endpoint: endpoint}, nil
}
