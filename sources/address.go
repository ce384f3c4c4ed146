package sources

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

// address is where a remote is. Only user holds credentials.
type address struct {
	name     string
	endpoint transport.Endpoint
	user     *url.Userinfo
}

const supportedAddresses = "use a local path or a file://, http:// or https:// URL"

// parseAddress never quotes what it refuses, since that may hold a password.
func parseAddress(raw string) (address, error) {
	if raw == "" {
		return address{}, errors.New("no repository was given: " + supportedAddresses)
	}
	scheme, rest, isURL := strings.Cut(raw, "://")
	if !isURL {
		if isSCPLike(raw) {
			return address{}, errors.New("ssh repositories (host:path) are not supported: " + supportedAddresses)
		}
		return localAddress(raw)
	}
	switch scheme = strings.ToLower(scheme); scheme {
	case "file":
		return fileAddress(raw)
	case "http", "https":
		return httpAddress(raw, rest)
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

// redact hides credentials that a server echoed.
func (a address) redact(text string) string {
	if password, _ := a.user.Password(); password != "" {
		text = strings.ReplaceAll(text, password, "***")
	}
	// A long user name may be a token. Hiding a short one ("git") would garble the text.
	if name := a.user.Username(); len(name) >= 8 {
		text = strings.ReplaceAll(text, name, "***")
	}
	return text
}
