package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

const (
	sopsName = "secrets.sops.yaml"
	// frozenKeyFile opens the files of frozenSOPS, in which the token is "marker-token", and "marker-second" once edited.
	frozenKeyFile = "../../internal/load/sops/testdata/key.txt"
)

func frozenSOPS(t *testing.T, name string) string {
	return driver.ReadFile(t, filepath.Join(filepath.Dir(frozenKeyFile), name))
}

// frozenKey is the one line of frozenKeyFile that is a key.
func frozenKey(t *testing.T) string {
	lines := driver.Lines(driver.ReadFile(t, frozenKeyFile))
	return lines[len(lines)-1]
}

// twoServices each read a secret from a file of their own.
func twoServices() string {
	config := driver.FCOS("/etc/web.env", "TOKEN=${web.token}\n", "/etc/db.env", "PASSWORD=${db.password}\n") + "systemd:\n  units:\n"
	for _, name := range []string{"web", "db"} {
		unit := "[Service]\nEnvironmentFile=/etc/" + name + ".env\nExecStart=/usr/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
		config += fmt.Sprintf("  - {name: %s.service, enabled: true, contents: %q}\n", name, unit)
	}
	return config
}

func plannedActions(planned *plan.Plan) (actions []string) {
	for _, group := range planned.Pools[0].Groups {
		for _, step := range group.Actions {
			actions = append(actions, step.String())
		}
	}
	return actions
}

// requireNoTrace looks for values, and for the forms of them against which a guess could be checked.
func requireNoTrace(t *testing.T, published string, values ...string) {
	t.Helper()
	for _, value := range values {
		digest := sha256.Sum256([]byte(value))
		for _, trace := range []string{
			value, base64.RawStdEncoding.EncodeToString([]byte(value)), hex.EncodeToString([]byte(value)), hex.EncodeToString(digest[:8]),
		} {
			require.False(t, strings.Contains(published, trace), "%s shows as %s", value, trace)
		}
	}
}

func TestASOPSSecretRestartsOnlyItsReaderAndShowsNowhere(t *testing.T) {
	const first, second, password = "marker-first", "marker-second", "marker-password"
	s, sops := newSandbox(t, "w1", "w2"), testbed.NewSOPS(t)
	key := sops.NewKey()
	var events testbed.Buffer
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&events, r.Body) }))
	defer sink.Close()
	s.Flags = append(s.Flags, "--age-key-file", key.File, "--verbose", "--notify-url-file", secretFile(t, sink.URL))
	published := ""
	record := func(process *testbed.Process) *testbed.Process {
		published += process.Output()
		return process
	}
	propose := func(encrypted string) *plan.Plan {
		s.ForgetActions()
		s.Edit(sopsName, encrypted)
		for _, format := range []string{"text", "markdown"} {
			record(simmer(t, 0, "plan", s.Work, "--base=HEAD", "--diff=always", "-o", format, "--age-key-file", key.File))
		}
		return driver.ParsePlan(t, record(simmer(t, 0, "plan", s.Work, "--base=HEAD", "-o", "json")).Stdout.String())
	}

	encrypted := sops.Encrypt(sopsName, "web: {token: "+first+"}\ndb: {password: "+password+"}\n", key.Recipient)
	s.Commit("Start", files{"a.bu": twoServices(), sopsName: encrypted, "pool.yaml": driver.Pool("p", "configs: [a.bu]", "secretFiles: ["+sopsName+"]")})
	record(simmer(t, 0, "validate", s.Work, "--strict"))
	record(s.Once(0))
	require.Equal(t, "TOKEN="+first+"\n", s.File("w2", "/etc/web.env"))

	encrypted = sops.Edit(key, sopsName, encrypted, "set", sopsName, `["web"]["token"]`, `"`+second+`"`)
	planned := propose(encrypted)
	assert.Equal(t, []string{"Restart web.service"}, plannedActions(planned))
	assert.Equal(t, []string{"the secret web.token has a new ciphertext"}, planned.Pools[0].Groups[0].Changes[0].Details)
	live := []string{"plan", s.Work, "--fleet", "sandbox:" + s.Dir, "--diff=always"}
	assert.Contains(t, record(simmer(t, 0, live...)).Output(), "no age key here opens it")
	assert.Contains(t, record(simmer(t, 0, append(live, "--age-key-file", key.File)...)).Output(), "the secret web.token has a new value")
	s.Commit("Rotate the token", files{sopsName: encrypted})
	record(s.Once(0))
	s.RequireActions([]string{"Restart web.service"}, "w1", "w2")
	assert.Equal(t, "TOKEN="+second+"\n", s.File("w1", "/etc/web.env"))

	encrypted = sops.Edit(key, sopsName, encrypted, "rotate", "--in-place", sopsName)
	planned = propose(encrypted)
	assert.ElementsMatch(t, []string{"Restart db.service", "Restart web.service"}, plannedActions(planned))
	assert.Contains(t, strings.Join(planned.Warnings, "\n"), "this is the worst case")
	before := s.Snapshot("w1", "root")
	commit := s.Commit("Encrypt again", files{sopsName: encrypted})
	record(s.Once(0))
	s.RequireNote(commit, plan.Succeeded, "")

	commit = s.Commit("Edit by hand", files{sopsName: "more_unencrypted: x\n" + encrypted})
	record(s.Once(1))
	s.RequireNote(commit, plan.Failed, "MAC is wrong")
	s.RequireActions(nil, "w1", "w2")
	assert.Equal(t, before, s.Snapshot("w1", "root"))

	s.Revert(commit)
	s.Put("w1", "fail", "Restart db.service\n")
	s.Commit("Fail", files{sopsName: sops.Edit(key, sopsName, encrypted, "set", sopsName, `["db"]["password"]`, `"marker-third"`)})
	record(s.Once(1))
	record(s.Remote("status", "--fleet", "sandbox:"+s.Dir, "--age-key-file", key.File, "-o", "json"))
	record(s.Remote("history"))
	require.NotEmpty(t, events.String())
	objects := s.Git("cat-file", "--batch-all-objects", "--batch")
	require.Contains(t, objects, "the secret web.token has a new value")
	private := driver.Lines(driver.ReadFile(t, key.File))
	requireNoTrace(t, published+events.String()+objects, first, second, password, "marker-third", private[len(private)-1])
}

func TestTheExampleOnTheSecretsPageRuns(t *testing.T) {
	t.Parallel()
	sops, home, work := testbed.NewSOPS(t), t.TempDir(), t.TempDir()
	page := driver.ReadFile(t, "../../docs/reference/secrets.md")
	// The files further down the page belong to other examples.
	aboveScript, _, _ := strings.Cut(page, "```sh\n")
	for _, example := range regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```").FindAllStringSubmatch(aboveScript, -1) {
		driver.WriteFile(t, filepath.Join(work, example[1]), example[2])
	}
	script := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(page)[1]
	environment := []string{"HOME=" + home, "PATH=" + sops.Path() + ":" + os.Getenv("PATH"), "SOPS_DISABLE_VERSION_CHECK=1"}
	prelude := fmt.Sprintf("cd %q; simmer() { %q \"$@\"; }\n", work, testbed.BuildSimmer(t))
	testbed.Start(t, "sh", environment, "-ec", prelude+script).Wait(0)
	assert.Contains(t, driver.ReadFile(t, filepath.Join(home, "web.ign")), "TOKEN%3Dfirst-token%0ADB_PASSWORD%3Dfirst-password%0A")
}

// threePools take a node each. One has secretFiles, one has secrets, and one has neither.
func threePools(t *testing.T) files {
	return files{
		"secret.bu": driver.FCOS("/etc/app.conf", "${token}"),
		"plain.bu":  driver.FCOS("/etc/app.conf", "plain"),
		sopsName:    frozenSOPS(t, "secrets.yaml"),
		"pools.yaml": driver.Pool("sops", "configs: [secret.bu]", "nodes: [n1]", "secretFiles: ["+sopsName+"]") +
			driver.Pool("dir", "configs: [secret.bu]", "nodes: [n2]", "secrets: [token]") +
			driver.Pool("plain", "configs: [plain.bu]", "nodes: [n3]") + driver.Rule("/etc/app.conf", driver.RestartApp),
	}
}

func TestAReconcilerNeedsOnlyTheSecretsOfItsOwnPools(t *testing.T) {
	s, secrets := newSandbox(t, "n1"), t.TempDir()
	commit := s.Commit("Start", threePools(t))
	s.Env = []string{"SOPS_AGE_KEY=" + frozenKey(t)}
	s.Once(0)
	s.RequireNote(commit, plan.Succeeded, "")
	assert.Equal(t, "marker-token", s.File("n1", "/etc/app.conf"))

	driver.WriteFile(t, filepath.Join(secrets, "token"), "marker-dir")
	other := sandboxOn(t, s.Repo, "n2")
	other.Name = "other"
	other.Once(0, "--secrets-dir", secrets)
	other.RequireNote(commit, plan.Succeeded, "")
	assert.Equal(t, "marker-dir", other.File("n2", "/etc/app.conf"))

	rendered := testbed.StartSimmer(t, []string{"SOPS_AGE_KEY_FILE=" + frozenKeyFile}, "render", s.Work, "--pool=sops", "--secrets-dir", t.TempDir())
	assert.Contains(t, rendered.Wait(0).Stdout.String(), "marker-token")
	assert.Contains(t, simmer(t, 1, "render", s.Work, "--pool=sops").Output(), "--age-key-file")
	assert.Contains(t, simmer(t, 1, "validate", s.Work, "--secrets-dir", t.TempDir()).Output(), "the secret token")
	assert.Contains(t, simmer(t, 1, "validate", s.Work, "--age-key-file", frozenKey(t)).Output(), "the file that --age-key-file names")
	testbed.StartSimmer(t, []string{"SOPS_AGE_KEY_FILE=elsewhere"}, "validate", s.Work, "--strict").Wait(0)
}

func TestAPoolThatLacksASecretIsHeldUntilItComes(t *testing.T) {
	s := newSandbox(t, "n1", "n2", "n3")
	commit := s.Commit("Start", threePools(t))
	assert.Contains(t, s.Once(1).Stderr.String(), "the pool sops lacks the secrets in "+sopsName)
	assert.Equal(t, plan.Waiting, s.Note(commit).State)
	assert.Equal(t, "plain", s.File("n3", "/etc/app.conf"))
	held := s.CommittedPlan().Pools
	assert.Contains(t, held[0].Held[0].Reason, "the pool dir lacks the secret token")
	assert.Contains(t, held[2].Held[0].Reason, "--age-key-file")
	assert.NoFileExists(t, filepath.Join(s.Dir, "n1/root/etc/app.conf"))
	assert.NoFileExists(t, filepath.Join(s.Dir, "n2/root/etc/app.conf"))

	secrets := t.TempDir()
	key := filepath.Join(t.TempDir(), "key")
	driver.WriteFile(t, filepath.Join(secrets, "token"), "marker-dir")
	s.Flags = append(s.Flags, "--secrets-dir", secrets, "--age-key-file", key)
	loop := s.Start("--schedule", "@every 1s")
	s.AwaitNote(commit, plan.Waiting, "cannot read the file that --age-key-file names")
	driver.WriteFile(t, key, frozenKey(t))
	s.AwaitNote(commit, plan.Succeeded)
	assert.Equal(t, "marker-token", s.File("n1", "/etc/app.conf"))

	before := s.Snapshot("n1", "root")
	driver.WriteFile(t, key, frozenKey(t)[:30])
	note := s.AwaitNote(commit, plan.Waiting, "line 1 of the age keys")
	assert.Equal(t, disruption.LevelReboot, note.Pools[2].PendingFrom[0].Disruption, "a rotation may be waiting")
	s.AwaitNote(s.Commit("Edit", files{"secret.bu": driver.FCOS("/etc/app.conf", "new ${token}")}), plan.Waiting)
	s.Await("the other pool", func() bool { return s.File("n2", "/etc/app.conf") == "new marker-dir" })
	loop.Terminate()
	assert.Equal(t, before, s.Snapshot("n1", "root"))
	assert.Regexp(t, `n1 +sops +\S+ +Held`, s.Remote("status", "--fleet", "sandbox:"+s.Dir, "--age-key-file", key).Stdout.String())
}

func TestASecretThatLosesItsDefinitionReachesNoNodeAsText(t *testing.T) {
	s := newSandbox(t, "w1")
	s.Flags = append(s.Flags, "--age-key-file", frozenKeyFile)
	s.Commit("Start", files{
		"a.bu": driver.FCOS("/etc/app.conf", "${token}"), sopsName: frozenSOPS(t, "secrets.yaml"),
		"pool.yaml": driver.Pool("p", "configs: [a.bu]", "secretFiles: ["+sopsName+"]"),
	})
	s.Once(0)
	undefined := driver.Pool("p", "configs: [a.bu]")
	s.Edit("pool.yaml", undefined)
	assert.Contains(t, simmer(t, 0, "plan", s.Work, "--base=HEAD").Output(), "nodes of p will be held")
	commit := s.Commit("Lose the secret", files{"pool.yaml": undefined})
	s.Once(1)
	s.RequireNote(commit, plan.Waiting, "${token} in /etc/app.conf")
	assert.Equal(t, "marker-token", s.File("w1", "/etc/app.conf"))

	s.Commit("Remove the placeholder", files{"a.bu": driver.FCOS("/etc/app.conf", "none")})
	s.Once(0)
	assert.Equal(t, "none", s.File("w1", "/etc/app.conf"))
}

func TestAnAgeKeyThatGitWouldCommitGetsAWarning(t *testing.T) {
	const warning = `the age key file "keys/age.key" lies in this checkout`
	s := newSandbox(t)
	s.Commit("Start", files{"config/a.bu": driver.FCOS("/etc/a", "a")})
	folder, key := filepath.Join(s.Work, "config"), filepath.Join(s.Work, "keys/age.key")
	s.Edit("keys/age.key", frozenKey(t))
	assert.Contains(t, simmer(t, 1, "validate", folder, "--strict", "--age-key-file", key).Output(), warning)
	assert.Contains(t, testbed.StartSimmer(t, []string{"SOPS_AGE_KEY_FILE=" + key}, "plan", folder, "--base=HEAD").Wait(0).Output(), warning)
	simmer(t, 0, "validate", folder, "--strict", "--age-key-file", frozenKeyFile)
	for _, ignored := range []string{"*.key\n", "keys/\n"} {
		s.Edit(".gitignore", ignored)
		simmer(t, 0, "validate", folder, "--strict", "--age-key-file", key)
	}
}

func TestTheRecoveryFromAWrongOrLostKeyWorks(t *testing.T) {
	t.Parallel()
	sops := testbed.NewSOPS(t)
	old, fresh := sops.NewKey(), sops.NewKey()
	page := driver.ReadFile(t, "../../docs/reference/secrets.md")
	rules := regexp.MustCompile("(?s)```yaml\n# .sops.yaml\n(creation_rules.*?)```").FindStringSubmatch(page)[1]
	rules = strings.NewReplacer("age1NEW", fresh.Recipient, "age1YOURS", old.Recipient).Replace(rules)
	for command, text := range map[string]string{
		"updatekeys --yes":   sops.Encrypt(sopsName, "token: marker\n", old.Recipient),
		"encrypt --in-place": "token: marker\n",
	} {
		work := t.TempDir()
		for name, contents := range (files{
			".sops.yaml": rules, sopsName: text, "a.bu": driver.FCOS("/etc/a", "${token}"),
			"pool.yaml": driver.Pool("p", "configs: [a.bu]", "secretFiles: ["+sopsName+"]"),
		}) {
			driver.WriteFile(t, filepath.Join(work, name), contents)
		}
		environment := []string{"PATH=" + sops.Path() + ":" + os.Getenv("PATH"), "SOPS_DISABLE_VERSION_CHECK=1", "SOPS_AGE_KEY_FILE=" + old.File}
		testbed.Start(t, "sh", environment, "-ec", fmt.Sprintf("cd %q; sops %s %s", work, command, sopsName)).Wait(0)
		assert.Contains(t, simmer(t, 0, "render", work, "--age-key-file", fresh.File).Stdout.String(), "marker")
	}
}

func TestAHaltOutlastsTheLossOfTheKey(t *testing.T) {
	s := newSandbox(t, "w1", "w2")
	s.Commit("Start", files{
		"a.bu": driver.FCOS("/etc/app.conf", "${token}"), sopsName: frozenSOPS(t, "secrets.yaml"),
		"pool.yaml": driver.Pool("p", "configs: [a.bu]", "secretFiles: ["+sopsName+"]") + driver.Rule("/etc/app.conf", driver.RestartApp),
	})
	s.Once(0, "--age-key-file", frozenKeyFile)
	s.Put("w1", "fail", "Restart app.service\n")
	s.Commit("Rotate", files{sopsName: frozenSOPS(t, "edited.yaml")})
	s.Once(1, "--age-key-file", frozenKeyFile)
	require.NoError(t, os.RemoveAll(filepath.Join(s.Dir, "w1")))
	s.Once(1)
	s.Once(1, "--age-key-file", frozenKeyFile)
	assert.Equal(t, "marker-token", s.File("w2", "/etc/app.conf"))
}

func TestAnApprovalCoversOneRotation(t *testing.T) {
	s := newSandbox(t, "w1")
	s.Flags = append(s.Flags, "--age-key-file", frozenKeyFile)
	s.Commit("Start", files{
		"a.bu": driver.FCOS("/etc/app.conf", "${token}"), sopsName: frozenSOPS(t, "secrets.yaml"),
		"pool.yaml": driver.Pool("p", "configs: [a.bu]", "secretFiles: ["+sopsName+"]") + driver.Rule("/etc/app.conf", driver.RestartApp),
	})
	s.Once(0)
	s.Flags = append(s.Flags, "--require-approval", string(disruption.LevelRestart))
	s.Edit(sopsName, frozenSOPS(t, "edited.yaml"))
	s.Approve("--base", "HEAD")
	s.Once(0)
	require.Equal(t, "marker-second", s.File("w1", "/etc/app.conf"))

	commit := s.Commit("Rotate again", files{sopsName: frozenSOPS(t, "reencrypted.yaml")})
	s.Once(0)
	s.RequireNote(commit, plan.Waiting, "was written for other secrets")
	assert.Equal(t, "marker-second", s.File("w1", "/etc/app.conf"))
}

func TestAProviderGetsNoKeyAndNoConfigThatLacksASecret(t *testing.T) {
	c := newCloud(t, 1, "secretFiles: ["+sopsName+"]", "replace: {maxSurge: 0, maxUnavailable: 1}")
	c.Commit("Reformat", files{sopsName: frozenSOPS(t, "secrets.yaml"), "a.bu": strings.Replace(onDisk("xfs"), `"1"`, `"${token}"`, 1)})
	c.Once(1)
	require.Empty(t, c.lines("calls"))

	// The loop ends when the old machine is gone, and the next one has no key.
	c.Env = []string{"SOPS_AGE_KEY=" + frozenKey(t)}
	c.hookOnce("after-delete", "touch deleted; sleep 600")
	loop := c.Start("--provider", "exec:"+c.provider())
	c.Await("the deletion", func() bool { _, err := os.Stat(filepath.Join(c.dir, "deleted")); return err == nil })
	loop.Terminate()
	withKey := c.Env
	c.Env = nil
	assert.Contains(t, c.Once(1).Stderr.String(), "lacks the secrets")
	require.Empty(t, c.calls("create"))

	c.Env = withKey
	c.hook("before-create", "env >environment")
	c.Once(0)
	c.requireReplaced("marker-token")
	environment := strings.Join(c.lines("environment"), "\n")
	require.Contains(t, environment, "SIMMER_REQUEST_ID")
	assert.NotContains(t, environment, "AGE-SECRET-KEY")
}
