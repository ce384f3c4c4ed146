//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestHostChecksItsSSHDConfigAsItWillBe(t *testing.T) {
	const dropins = "/etc/ssh/sshd_config.d/"
	_, h := containerHost(t, nil)
	sshd := func(pathsAndContents ...string) files {
		return files{"sshd.bu": driver.FCOS(pathsAndContents...), "policy.yaml": driver.Rule("/etc", driver.RestartApp)}
	}
	for cause, change := range map[string]files{
		dropins + "1.conf:2: Bad configuration option: PermitRotLogin": sshd(dropins+"1.conf", "\nPermitRotLogin marker\n"),
		"1.conf:1: unsupported option (redacted)":                      sshd(dropins+"1.conf", "PermitRootLogin marker\n"),
		"1.conf:1: no argument after keyword (redacted)":               sshd(dropins+"1.conf", "marker\n"),
		"/etc/more/a:1: Badly formatted port number":                   sshd(dropins+"1.conf", "Include /etc/more/*\n", "/etc/more/a", "Port marker\n"),
		"set without AuthorizedKeysCommandUser":                        sshd(dropins+"1.conf", "AuthorizedKeysCommand /bin/marker\n"),
		"no hostkeys available":                                        sshd(dropins+"1.conf", "HostKey /etc/marker\n"),
	} {
		reason := h.refuses(change)
		assert.Contains(t, reason, cause)
		assert.NotContains(t, reason, "marker")
	}
	assert.Equal(t, []string{"start 1"}, h.appLog())
	assert.NotContains(t, h.MustRun("journalctl", "--unit=simmer.service"), "marker")

	h.MustRun("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "/run/key")
	withKey := sshd(dropins+"1.conf", "HostKey /etc/keys/host\nAuthorizedKeysCommand /bin/true\n", dropins+"2.conf", "AuthorizedKeysCommandUser root\n")
	const keyConfig = "variant: fcos\nversion: 1.6.0\nstorage: {files: [{path: /etc/keys/host, mode: 0600, contents: {inline: %q}}]}\n"
	withKey["key.bu"] = fmt.Sprintf(keyConfig, h.ReadFile("/run/key"))
	h.accepts(withKey)
	assert.Contains(t, h.refuses(files{"key.bu": ""}), "no hostkeys available")
	assert.Contains(t, h.refuses(sshd(dropins+"1.conf", "HostKey /etc/keys/host\nAuthorizedKeysCommand /bin/true\n")), "set without")

	// A fault of the machine's own blocks nothing, and hides nothing.
	h.WriteFile(dropins+"0.conf", "Broken before\n", 0o644)
	h.accepts(sshd(dropins+"1.conf", "PermitRootLogin no\n"))
	assert.Contains(t, h.refuses(sshd(dropins+"1.conf", "PermitRotLogin no\n")), "1.conf:1: Bad configuration option")
}

func TestHostChecksItsSudoersAsTheyWillBe(t *testing.T) {
	const dir = "/etc/sudoers.d/"
	_, h := containerHost(t, files{dir + "z-by-hand": "User_Alias OPS = core\n", dir + "broken-before": "not valid(\n"})
	sudoers := func(pathsAndContents ...string) files {
		return files{"sudo.bu": driver.FCOS(pathsAndContents...), "policy.yaml": driver.Rule("/etc", driver.RestartApp)}
	}
	for cause, change := range map[string]files{
		"visudo -c says: " + dir + "a:1: syntax error":               sudoers(dir+"a", "core ALL=(ALL NOPASSWD: /bin/marker\n"),
		`a:1: value (redacted) is invalid for option "passwd_tries"`: sudoers(dir+"a", "Defaults passwd_tries=marker\n"),
		"z-by-hand:1: Alias (redacted) already defined":              sudoers(dir+"a", "User_Alias OPS = marker\n"),
		"No such file or directory":                                  sudoers(dir+"a", "@include /etc/marker\n"),
	} {
		reason := h.refuses(change)
		assert.Contains(t, reason, cause)
		assert.NotContains(t, reason, "marker")
	}
	assert.Equal(t, []string{"start 1"}, h.appLog())
	assert.NotContains(t, h.MustRun("journalctl", "--unit=simmer.service"), "marker")

	// sudo takes the mode 0644 and an unknown user, and skips a file with a dot in its name.
	h.accepts(sudoers(dir+"a", "OPS, nobody-yet ALL=ALL\n@include /etc/more-rules\n", "/etc/more-rules", "core ALL=ALL\n", dir+"notes.txt", "not valid("))
}
