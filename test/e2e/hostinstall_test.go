//go:build linux

package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const (
	// download is where a user has put the binary, and installed is where install copies it.
	download      = "/var/tmp/simmer"
	installed     = "/usr/local/bin/simmer"
	often         = "--schedule=@every 1s"
	localRepo     = "--repo=/var/config.git"
	restartTheApp = "{type: Restart, restart: {serviceName: app.service}}"
)

// newHost returns a machine that has a download of Simmer, and whose config is in git.
func newHost(t *testing.T, more files) (*sandbox, *host) {
	s := newSandbox(t)
	first := files{"app.bu": app("1"), "pool.yaml": hosts(), "rule.yaml": driver.Rule("/etc/app.conf", restartTheApp)}
	maps.Copy(first, more)
	s.Commit("Start", first)
	h := s.bootWithoutSimmer("attic", nil)
	h.MustRun("mv", h.Install(testbed.BuildSimmer(t)), download)
	return s, h
}

// tokenServer is a git server on the loopback of a test machine, which wants a token.
type tokenServer struct {
	url string
	// seen has each password that was sent to it as a key.
	seen sync.Map
}

func (s *sandbox) serveTo(h *host, port int, token string) *tokenServer {
	backend, err := url.Parse(s.ServeHTTP())
	require.NoError(s.t, err)
	server := &tokenServer{}
	git := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: backend.Scheme, Host: backend.Host})
	server.url = h.serveOnLoopback(port, func(w http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		server.seen.Store(password, true)
		if password != token {
			http.Error(w, "no entry", http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, request)
	}) + backend.Path
	return server
}

// serveOnLoopback has this process answer at a port of the machine, and returns its URL there.
func (h *host) serveOnLoopback(port int, handler http.HandlerFunc) string {
	front := httptest.NewUnstartedServer(handler)
	require.NoError(h.t, front.Listener.Close())
	// The machine has no network, but shares the repository's folder. The short path fits a socket's address.
	folder, err := os.Open(h.URL)
	require.NoError(h.t, err)
	h.t.Cleanup(func() { folder.Close() })
	front.Listener, err = net.Listen("unix", fmt.Sprintf("/proc/self/fd/%d/%d.socket", folder.Fd(), port))
	require.NoError(h.t, err)
	front.Start()
	h.t.Cleanup(front.Close)
	h.MustRun("systemd-run", fmt.Sprint("--socket-property=ListenStream=127.0.0.1:", port),
		"/usr/lib/systemd/systemd-socket-proxyd", fmt.Sprintf("/var/config.git/%d.socket", port))
	return fmt.Sprint("http://127.0.0.1:", port)
}

// expect runs a command in /var/tmp, requires an exit status, and returns all that it printed.
func (h *host) expect(status int, args ...string) string {
	h.t.Helper()
	output, err := h.Run(append([]string{"sh", "-c", `cd /var/tmp; exec "$@" 2>&1`, "sh"}, args...)...)
	h.t.Logf("%s\n%s", args, output)
	got := 0
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		got = exit.ExitCode()
	} else {
		require.NoError(h.t, err)
	}
	require.Equal(h.t, status, got)
	return output
}

// tree lists what the machine holds wherever Simmer writes, apart from folders that the OS may have too.
func (h *host) tree() string {
	return h.MustRun("sh", "-c", `find /etc /var/opt /var/usrlocal /var/lib /var/cache `+
		`\( -type d -name '*simmer*' -printf '%p\n' \) -o \( ! -type d -printf '%p %m %s %l\n' \) | sort`)
}

func TestInstallUpgradeAndUninstall(t *testing.T) {
	s, h := newHost(t, nil)
	const token = "a-token-that-must-not-show"
	server := s.serveTo(h, 8001, token)
	h.WriteFile("/var/tmp/token", token+"\n", 0o644)
	before := h.tree()

	const labels = `note=a 'b' #c $d \e`
	output := h.expect(0, download, "install", "--repo", server.url, "--token-file=token", often, "--labels", labels, "--labels", `"x=""y"""`)
	assert.Contains(t, output, "Only recording the config on 1 node: attic")
	assert.NotContains(t, output, token)
	h.MustRun("rm", "/var/tmp/token")
	h.AwaitNote("main", plan.Succeeded)
	pid := h.pid("simmer.service")
	assert.Contains(t, h.ReadFile("/proc/"+pid+"/environ"), "\x00SIMMER_LABELS="+labels+`,"x=""y"""`+"\x00")
	assert.Equal(t, "/var/usrlocal/bin/simmer\n", h.MustRun("readlink", "/proc/"+pid+"/exe"))
	assert.Equal(t, "600 root\n600 root\n", h.MustRun("stat", "--format=%a %U", "/etc/simmer/token", "/etc/simmer/local.env"))
	assert.Equal(t, "/etc/simmer/token\n", h.MustRun("grep", "-rl", token, "/etc", "/var/lib", "/var/cache"))
	assert.Equal(t, "enabled\nenabled\n", h.MustRun("systemctl", "is-enabled", "simmer", "simmer-settle"))
	assert.Equal(t, []string{"start 1"}, h.appLog())
	assert.NotContains(t, h.Refs(), "push-check")

	assert.Contains(t, h.expect(0, installed, "install"), "nothing to change")
	assert.Equal(t, pid, h.pid("simmer.service"))

	// Bytes after its end make another binary that still runs.
	h.MustRun("sh", "-c", "echo newer >>"+download+"; printf '# mine\nMINE=1' >>/etc/simmer/local.env")
	h.expect(0, download, "install", "--git-timeout=2m", "--labels=")
	h.MustRun("cmp", download, "/proc/"+h.pid("simmer.service")+"/exe")
	assert.Equal(t, "SIMMER_REPO="+server.url+"\nSIMMER_SCHEDULE=\"@every 1s\"\nSIMMER_TOKEN_FILE=/etc/simmer/token\n"+
		"# mine\nMINE=1\nSIMMER_GIT_TIMEOUT=2m0s\n", h.ReadFile("/etc/simmer/local.env"))

	// A setting that shows its fault only in the service is taken back, and the service goes on.
	upgraded := h.ReadFile("/etc/simmer/local.env")
	assert.Contains(t, h.expect(1, installed, "install", "--listen=127.0.0.1:8001"), "The install was undone")
	assert.Equal(t, upgraded, h.ReadFile("/etc/simmer/local.env"))
	h.awaitTicks(plan.Succeeded)

	output = h.expect(0, installed, "uninstall")
	assert.Contains(t, output, "simmer forget --repo "+server.url+" --host attic")
	assert.Equal(t, before, h.tree())
	assert.Empty(t, h.MustRun("systemctl", "list-units", "--all", "--no-legend", "simmer*"))
	assert.Contains(t, h.expect(0, download, "uninstall"), "not installed")

	h.Remote("forget", "--host", "attic")
	assert.NotContains(t, h.Refs(), "attic")
}

func TestInstallGivesTheServiceItsAgeKey(t *testing.T) {
	s, h := newHost(t, files{"pool.yaml": hosts("secretFiles: [" + sopsName + "]"), sopsName: frozenSOPS(t, "secrets.yaml")})
	assert.Contains(t, h.expect(0, download, "install", localRepo, often), "the pool hosts lacks the secrets in "+sopsName)
	key := frozenKey(t)
	assert.Contains(t, h.expect(0, "env", "SOPS_AGE_KEY="+key, installed, "install"), "nothing to change")
	assert.False(t, h.exists("/etc/simmer/age-key"), "an admin's own key stays off the host")
	h.WriteFile("/var/tmp/age-key", key, 0o600)
	assert.NotContains(t, h.expect(0, installed, "install", "--age-key-file=/var/tmp/age-key"), key)
	assert.Equal(t, "/etc/simmer/age-key\n", h.MustRun("grep", "-rl", key, "/etc", "/var/lib", "/var/cache", "/tmp"))
	assert.Equal(t, "600\n", h.MustRun("stat", "--format=%a", "/etc/simmer/age-key"))
	assert.Contains(t, h.expect(0, "env", "SOPS_AGE_KEY=an admin's", installed, "install"), "nothing to change")
	h.AwaitNote("main", plan.Succeeded)

	// The guard's probe has the key too, or it would have this rolled back.
	h.AwaitNote(s.Commit("Use the secret", files{"app.bu": app("${token}")}), plan.Succeeded)
	assert.Equal(t, []string{"start 1", "start marker-token"}, h.appLog())
	assert.NotContains(t, h.expect(0, installed, "plan", "--fleet=host"), "no age key")
	h.expect(0, installed, "uninstall")
	assert.False(t, h.exists("/etc/simmer/age-key"))
}

func TestInstallLeavesNothingAfterBadInput(t *testing.T) {
	s, h := newHost(t, files{"broken/app.bu": "variant: fcos\nversion: 1.6.0\nstorage: 1\n"})
	server := s.serveTo(h, 8001, "right")
	h.WriteFile("/var/tmp/token", "wrong", 0o600)
	h.WriteFile("/var/tmp/signers", gitbed.NewSSHKey(t, "ed25519").Public, 0o600)
	before := h.tree()
	for want, flags := range map[string][]string{
		"name the config repository":              {},
		"authentication required":                 {"--repo", server.url, "--token-file=token"},
		"cannot read the file that --token-file":  {"--repo", server.url, "--token-file=absent"},
		"--schedule":                              {localRepo, "--schedule=often"},
		"app.bu:3":                                {localRepo, "--path=broken"},
		"absent":                                  {localRepo, "--branch=absent"},
		"--verify-keys":                           {localRepo, "--verify-keys=token"},
		"not trusted":                             {localRepo, "--verify-keys=signers"},
		"does not take --once":                    {localRepo, "--once"},
		"does not take --kubeconfig":              {localRepo, "--kubeconfig=token"},
		"give the repository's with --token-file": {localRepo, "--token=secret"},
		"does not take --fleet":                   {localRepo, "--fleet=kubernetes"},
		"--webhook-secret-file needs --listen":    {localRepo, "--webhook-secret-file=token"},
		"one line":                                {localRepo, "--labels=\"a\nSIMMER_ADOPT=apply\""},
		"The install was undone":                  {localRepo, "--listen=127.0.0.1:8001"},
	} {
		assert.Contains(t, h.expect(1, append([]string{download, "install"}, flags...)...), want)
		assert.Equal(t, before, h.tree(), want)
	}
	assert.Contains(t, h.expect(1, "runuser", "-u", "core", "--", download, "install", localRepo), "`sudo "+download+" install`")
	withoutSystemd := "mount -t tmpfs tmpfs /run/systemd && exec " + download + " install " + localRepo
	assert.Contains(t, h.expect(1, "unshare", "--mount", "sh", "-c", withoutSystemd), "systemd does not run this machine")

	s.RejectPushes("refs/heads/simmer/")
	s.Git("config", "core.hooksPath", "/var/config.git/hooks")
	assert.Contains(t, h.expect(1, download, "install", localRepo), "or pass --read-only")
	assert.Equal(t, before, h.tree())
	h.expect(0, download, "install", "--repo=../config.git", "--read-only", "--fleet=host")
	assert.Equal(t, "SIMMER_READ_ONLY=true\nSIMMER_REPO=/var/config.git\n", h.ReadFile("/etc/simmer/local.env"))
}

func TestInstallChangesAMachineOnlyIfTold(t *testing.T) {
	s, h := newHost(t, files{"app.bu": app("2"), "pool.yaml": hosts("adopt: Apply")})
	before := h.tree()
	assert.Contains(t, h.expect(3, download, "install", localRepo, often), "Pass --yes")
	assert.Equal(t, before, h.tree())

	s.Commit("Hold, and take only web servers", files{"pool.yaml": hosts("nodeSelector: {matchLabels: {role: web}}")})
	assert.Contains(t, h.expect(0, download, "install", localRepo, often), "No pool takes attic")
	output := h.expect(0, installed, "install", "--labels=role=web")
	assert.Contains(t, output, "differs on the node: contents")
	assert.Contains(t, output, "It leaves attic as it is")
	h.AwaitNote("main", plan.Waiting)
	assert.Equal(t, []string{"start 1"}, h.appLog())

	assert.Contains(t, h.expect(0, installed, "install", "--adopt=apply"), "It goes on to change attic")
	h.AwaitNote("main", plan.Succeeded)
	assert.Equal(t, []string{"start 1", "start 2"}, h.appLog())

	// Neither command disturbs a change in flight.
	slow := s.Commit("Start slowly", files{"app.bu": app("slow")})
	h.awaitAppLog("start slow")
	pid := h.pid("simmer.service")
	assert.Contains(t, h.expect(1, installed, "install", "--git-timeout=2m"), "in the middle of a change")
	assert.Contains(t, h.expect(1, installed, "uninstall"), "in the middle of a change")
	assert.Equal(t, pid, h.pid("simmer.service"))
	h.MustRun("touch", "/var/go")
	h.AwaitNote(slow, plan.Succeeded)

	h.WriteFile("/etc/simmer/notes.txt", "mine", 0o600)
	output = h.expect(0, installed, "uninstall")
	assert.Contains(t, output, "Kept /etc/simmer/notes.txt")
	assert.Contains(t, output, "Kept /var/lib/simmer")
	assert.Equal(t, "slow", h.ReadFile("/etc/app.conf"))
	h.MustRun("grep", "-rqx", "1", "/var/lib/simmer")
}

func TestInstallSendsNoCredentialToAnotherServer(t *testing.T) {
	s, h := newHost(t, nil)
	first := s.serveTo(h, 8001, "first")
	second := s.serveTo(h, 8002, "second")
	h.WriteFile("/var/tmp/token", "first", 0o600)
	h.expect(0, download, "install", "--repo", first.url, "--token-file=token", often)

	assert.Contains(t, h.expect(1, installed, "install", "--repo", second.url), "SIMMER_TOKEN_FILE")
	h.WriteFile("/var/tmp/token", "second", 0o600)
	h.expect(0, installed, "install", "--repo", second.url, "--token-file=token")
	h.awaitTicks(plan.Succeeded)
	_, leaked := second.seen.Load("first")
	assert.False(t, leaked, "the first token")
	_, leaked = first.seen.Load("second")
	assert.False(t, leaked, "the second token")

	// Over SSH the token is of no use, and the key and the known hosts are copied.
	h.MustRun("sh", "-euc", `cd /var/tmp; ssh-keygen -q -t ed25519 -N '' -f key; install -D -m 0600 key.pub /root/.ssh/authorized_keys
		systemctl start ssh; echo "localhost $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >hosts`)
	h.expect(0, installed, "install", "--repo=root@localhost:/var/config.git", "--ssh-key-file=key", "--known-hosts=hosts")
	h.MustRun("rm", "/var/tmp/key", "/var/tmp/hosts")
	h.awaitTicks(plan.Succeeded)
}

func TestInstallUpgradesTheReleasedInstall(t *testing.T) {
	release := testbed.BuildRelease(t)
	s, h := newHost(t, nil)
	h.putInOpt(release.Program)
	h.MustRun("mkdir", "/etc/simmer")
	const settings = "SIMMER_REPO=/var/config.git\nSIMMER_SCHEDULE=@every 1s\n"
	h.WriteFile("/etc/simmer/local.env", settings, 0o600)
	service := driver.ReadFile(t, release.Manifests+"/host/simmer.service")
	h.WriteFile("/etc/systemd/system/simmer.service", strings.Replace(service, " run ", " run --verbose ", 1), 0o644)
	h.WriteFile("/etc/systemd/system/simmer-settle.service", driver.ReadFile(t, release.Manifests+"/host/simmer-settle.service"), 0o644)
	h.install(plan.Succeeded)

	assert.Contains(t, h.expect(1, download, "install"), "simmer.service:13: this line is not Simmer's")
	h.WriteFile("/etc/systemd/system/simmer.service", service, 0o644)
	h.expect(0, download, "install")
	h.MustRun("cmp", download, "/proc/"+h.pid("simmer.service")+"/exe")
	h.MustRun("cmp", download, "/opt/bin/simmer")
	assert.Equal(t, settings, h.ReadFile("/etc/simmer/local.env"))
	assert.Contains(t, h.expect(0, "/opt/bin/simmer", "install"), "nothing to change")

	h.Reboot()
	h.AwaitNote(s.Commit("Change", files{"app.bu": app("2")}), plan.Succeeded)
	assert.Equal(t, []string{"start 1", "start 1", "start 2"}, h.appLog())
	h.MustRun("systemctl", "is-active", "simmer-settle.service")
	h.expect(0, "/opt/bin/simmer", "uninstall")
	assert.Empty(t, h.MustRun("find", "/var/opt", "/var/usrlocal", "/etc", "-name", "*simmer*"))
}

func TestAHostWithTheReleasedSnippetUpgradesAndMovesItsBinary(t *testing.T) {
	release := testbed.BuildRelease(t)
	current := testbed.BuildSimmer(t)
	s := newSandbox(t)
	h := s.bootWithoutSimmer("attic", nil)
	server := h.serveOnLoopback(8001, func(w http.ResponseWriter, request *http.Request) { http.ServeFile(w, request, current) })
	snippet := func(manifests, program string) files {
		copied := files{"pool.yaml": hosts()}
		for _, name := range []string{"simmer.bu", "simmer.service", "simmer-settle.service", "policy.yaml"} {
			copied[name] = strings.NewReplacer(
				strings.Repeat("0", 64), fmt.Sprintf("%x", sha256.Sum256([]byte(driver.ReadFile(t, program)))),
				"https://files.example.com", server,
				"https://git.example.com/config.git", "/var/config.git\n          SIMMER_SCHEDULE=@every 1s",
			).Replace(driver.ReadFile(t, manifests+"/host/"+name))
		}
		return copied
	}
	first := snippet(release.Manifests, release.Program)
	s.Commit("Start", first)
	h.putInOpt(release.Program)
	h.MustRun("mkdir", "/etc/simmer")
	h.WriteFile("/etc/simmer/simmer.env", "SIMMER_REPO=/var/config.git\nSIMMER_SCHEDULE=@every 1s\n# SIMMER_TOKEN_FILE=/etc/simmer/token\n", 0o600)
	for _, unit := range []string{"simmer.service", "simmer-settle.service"} {
		h.WriteFile("/etc/systemd/system/"+unit, first[unit], 0o644)
	}
	h.install(plan.Succeeded)

	h.AwaitNote(s.Commit("Upgrade the binary", snippet(release.Manifests, current)), plan.Succeeded)
	assert.Contains(t, h.expect(1, "/opt/bin/simmer", "install"), "config manages /opt/bin/simmer")
	h.AwaitNote(s.Commit("Take the new snippet", snippet("../../deploy", current)), plan.Succeeded)
	assert.Equal(t, "/var/usrlocal/bin/simmer\n", h.MustRun("readlink", "/proc/"+h.pid("simmer.service")+"/exe"))
	h.MustRun("test", "!", "-e", "/opt/bin/simmer")
	assert.Equal(t, 1, h.Boots())
}

func TestInstallUsesOptWhereUsrLocalIsReadOnly(t *testing.T) {
	_, h := newHost(t, nil)
	h.MustRun("mount", "--bind", "-o", "ro", "/var/usrlocal", "/var/usrlocal")
	assert.Contains(t, h.expect(0, download, "install", localRepo), "sudo /opt/bin/simmer status")
	assert.Equal(t, "/var/opt/bin/simmer\n", h.MustRun("readlink", "/proc/"+h.pid("simmer.service")+"/exe"))
	h.AwaitNote("main", plan.Succeeded)
}

func TestInstallDoesNotFightAConfigThatManagesSimmer(t *testing.T) {
	s, h, _ := selfManagedHost(t)
	pid := h.pid("simmer.service")
	assert.Regexp(t, `simmer.bu:\d+: this host's config manages /usr/local/bin/simmer`, h.expect(1, installed, "install"))
	assert.Equal(t, pid, h.pid("simmer.service"))

	wayOut := hosts("firstBootOnly: [/usr/local/bin/simmer, simmer.service, simmer-settle.service]")
	h.AwaitNote(s.Commit("Upgrade Simmer by hand", files{"pool.yaml": wayOut, "policy.yaml": ""}), plan.Succeeded)
	h.expect(0, installed, "install")
	h.awaitTicks(plan.Succeeded)
	assert.Equal(t, 1, h.Boots())
	assert.Contains(t, h.expect(0, installed, "uninstall"), "Kept /etc/simmer/simmer.env")
}

func TestInstallAfterUninstallingASimmerThatManagedItself(t *testing.T) {
	s, h, _ := selfManagedHost(t)
	h.WriteFile("/etc/replaced", "original", 0o644)
	replacing := files{"more.bu": driver.FCOS("/etc/replaced", "1"), "rule.yaml": driver.Rule("/etc/replaced", "{type: None}")}
	h.AwaitNote(s.Commit("Replace a file", replacing), plan.Succeeded)
	h.MustRun("cp", installed, download)
	assert.Contains(t, h.expect(0, installed, "uninstall"), "Kept /var/lib/simmer")
	h.MustRun("rm", "/opt/bin/simmer", "--force")
	s.WorkGit("rm", "simmer.bu", "policy.yaml")
	s.Commit("Manage Simmer no longer", nil)

	const wayOut = "firstBootOnly: [/usr/local/bin/simmer, simmer-settle.service, simmer.service, /etc/simmer/simmer.env]"
	assert.Contains(t, h.expect(1, download, "install", "--node=attic"), wayOut)
	head := s.Commit("Leave Simmer to install", files{"pool.yaml": hosts(wayOut)})
	h.expect(0, download, "install", "--node=attic")
	h.AwaitNote(head, plan.Succeeded)
	h.MustRun("systemctl", "is-enabled", "simmer", "simmer-settle")
	assert.Contains(t, h.expect(0, installed, "install"), "nothing to change")

	s.WorkGit("rm", "more.bu")
	h.AwaitNote(s.Commit("Give the file back", files{"other.bu": "variant: fcos\nversion: 1.6.0\n"}), plan.Succeeded)
	assert.Equal(t, "original", h.ReadFile("/etc/replaced"))
	assert.Equal(t, 1, h.Boots())
}

func TestInstallRespectsWhatIsKeptElsewhere(t *testing.T) {
	_, h := newHost(t, files{"keys.bu": driver.FCOS("/etc/managed-token", "1")})
	h.WriteFile("/etc/managed-token", "1", 0o644)
	h.MustRun("sh", "-euc", `mkdir /etc/simmer /etc/systemd/system/simmer.service.d; echo 1 >/var/tmp/rotated
		ln -s /var/tmp/rotated /etc/simmer/webhook-secret`)
	h.WriteFile("/etc/systemd/system/simmer.service.d/a.conf", "[Service]\nEnvironment=SIMMER_ADOPT=apply\n", 0o644)
	install := []string{download, "install", localRepo, "--listen=127.0.0.1:8001", "--webhook-secret-file=/etc/simmer/webhook-secret"}
	before := h.tree()
	assert.Contains(t, h.expect(3, install...), "This plan may not hold")
	assert.Equal(t, before, h.tree())

	h.expect(0, append(install, "--yes")...)
	h.AwaitNote("main", plan.Succeeded)
	assert.Equal(t, "/var/tmp/rotated\n", h.MustRun("readlink", "/etc/simmer/webhook-secret"))
	h.expect(0, installed, "install", "--webhook-secret-file=/etc/managed-token", "--yes")
	assert.Contains(t, h.ReadFile("/etc/simmer/local.env"), "=/etc/managed-token\n")
	assert.Contains(t, h.expect(0, installed, "install"), "nothing to change")
	assert.Contains(t, h.expect(0, installed, "uninstall"), "Kept /etc/simmer/webhook-secret")
}

func TestAHostThatStillRunsOutlivesForget(t *testing.T) {
	s, h := managedHost(t, files{"rule.yaml": driver.Rule("/etc/app.conf", restartTheApp)})
	assert.Contains(t, h.Remote("forget", "--host", "one").Output(), "Deleted refs/heads/simmer/plans/one.")
	h.AwaitNote("main", plan.Succeeded)
	assert.Equal(t, []string{"start 1"}, h.appLog())

	note := h.AwaitNote(s.Commit("Change", files{"app.bu": app("2")}), plan.Succeeded)
	assert.Equal(t, strings.TrimSpace(s.Git("rev-parse", h.PlanBranch())), note.Plan)
	assert.Contains(t, s.Git("show", "simmer/hosts:hosts.json"), `"name": "one"`)
}

func TestSettingsAreReadAsSystemdReadsThem(t *testing.T) {
	s := newSandbox(t)
	h := s.bootWithoutSimmer("attic", nil)
	text := "# X_COMMENT=1\n; X_OTHER=1\n X_SPACED = a  b \t\r\nX_INNER=a \"b\" #c\nno assignment\nX_EMPTY=\n" +
		"X_SINGLE='a\\b\n$c' \"d\"e\nX_DOUBLE=\"\\$a \\b \\\\ \\\" \\\nc\"\nX_JOINED=a\\\nb\\ \nX_TWICE=1\nX_TWICE=2\n# ends in \\"
	for i, value := range []string{" a ", `"`, "'", `\`, `a\`, "$HOME ${x} `id` %n", "#a ;b", "größe"} {
		var err error
		text, err = envfile.Set(text, fmt.Sprint("X_SET", i), value)
		require.NoError(t, err)
		require.Equal(t, value, envfile.Parse(text)[fmt.Sprint("X_SET", i)])
	}
	h.WriteFile("/etc/test.env", text, 0o600)
	h.MustRun("systemd-run", "--wait", "--property=EnvironmentFile=/etc/test.env", "--property=StandardOutput=file:/var/tmp/env", "env", "--null")
	read := map[string]string{}
	for variable := range strings.SplitSeq(h.ReadFile("/var/tmp/env"), "\x00") {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "X_") {
			read[name] = value
		}
	}
	assert.Equal(t, read, envfile.Parse(text))
}
