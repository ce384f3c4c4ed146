package forge

import (
	"cmp"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

// Site is the web pages of a project.
type Site struct {
	kind Kind
	// home is the project's page. It holds no credential, and nothing that could end a Markdown link.
	home string
}

var (
	plainHost = regexp.MustCompile(`^([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d+)?$`)
	apiSuffix = regexp.MustCompile(`/api/v\d+/*$`)
	projectID = regexp.MustCompile(`^\d+$`)
)

// newSite returns nil unless server is a web address.
func newSite(kind Kind, server, project string) *Site {
	address, err := url.Parse(server)
	if err != nil || !isWeb(address) || !plainHost.MatchString(address.Host) {
		return nil
	}
	path := strings.Trim(strings.TrimRight(address.Path, "/")+"/"+project, "/")
	return &Site{kind, address.Scheme + "://" + address.Host + "/" + escapePath(path)}
}

// escapePath leaves only letters, digits, slashes and -_.~ as they are.
func escapePath(path string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(path))
}

// Address is the page of a line of a file at a commit. Line 0 means the whole file.
func (s *Site) Address(commit, file string, line int) string {
	view := map[Kind]string{GitHub: "/blob/", GitLab: "/-/blob/", Gitea: "/src/commit/"}[s.kind]
	address := s.home + view + escapePath(commit+"/"+file)
	if line > 0 {
		address += "#L" + strconv.Itoa(line)
	}
	return address
}

// SiteOfJob returns the project that a CI job runs for, or nil outside a known CI.
func SiteOfJob(getenv func(string) string) *Site {
	kind := kindOfJob(getenv)
	switch {
	case kind == GitLab:
		return newSite(kind, cmp.Or(getenv("CI_PROJECT_URL"), getenv("CI_MERGE_REQUEST_PROJECT_URL")), "")
	case kind == "" || getenv("GITHUB_REPOSITORY") == "":
		return nil
	}
	server := cmp.Or(getenv("GITHUB_SERVER_URL"), serverOf(getenv("GITHUB_API_URL")))
	return newSite(kind, server, getenv("GITHUB_REPOSITORY"))
}

// Site returns the project's pages, or nil if they are not known.
// Without a Kind, the remote's host must tell it.
func (at Location) Site() *Site {
	// A GitLab project's ID is no part of its pages' addresses.
	if projectID.MatchString(at.Project) {
		at.Project = ""
	}
	server := serverOf(at.API)
	if remote, err := transport.NewEndpoint(at.Remote); err == nil && remote.Host != "" {
		at.Kind = cmp.Or(at.Kind, kindOfHost(remote.Host))
		folder, name := at.split(repositoryPath(remote))
		server = cmp.Or(server, serverOf(apiOf(at.Kind, remote, folder)))
		at.Project = cmp.Or(at.Project, name)
	}
	if at.Kind == "" || at.Project == "" {
		return nil
	}
	return newSite(at.Kind, server, at.Project)
}

// kindOfHost knows the public forges.
func kindOfHost(host string) Kind {
	host = strings.ToLower(host)
	switch {
	case host == "github.com", host == "ssh.github.com", strings.HasSuffix(host, ".ghe.com"):
		return GitHub
	case host == "gitlab.com", host == "altssh.gitlab.com":
		return GitLab
	case host == "codeberg.org", host == "gitea.com":
		return Gitea
	}
	return ""
}

// serverOf gives the web address that goes with an API's, or "".
func serverOf(api string) string {
	if apiSuffix.MatchString(api) {
		return apiSuffix.ReplaceAllString(api, "")
	}
	host, found := strings.CutPrefix(strings.TrimRight(api, "/"), "https://api.")
	if found && kindOfHost(host) == GitHub {
		return "https://" + host
	}
	return ""
}
