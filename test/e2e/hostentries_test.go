//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// everyEntry breaks other.service, which it does not name, until /var/go exists.
const everyEntry = `variant: fcos
version: 1.6.0
kernel_arguments: {should_exist: [foo=1, bar], should_not_exist: [console=tty0]}
passwd:
  groups: [{name: team, gid: 3000, password_hash: "$6$g$group-marker"}]
  users:
  - {name: core, password_hash: "$6$s$user-marker", groups: [team]}
  - {name: ops}
storage:
  links: [{path: /etc/localtime, target: ../usr/share/zoneinfo/Fake, overwrite: true}]
  files: [{path: /etc/other.conf, append: [{inline: "more\n"}]}]
systemd:
  units:
  - {name: spare.service, mask: true}
  - {name: app.service, dropins: [{name: a.conf, contents: "[Service]\nEnvironment=A=1\n"}]}
`

// facts describes all that everyEntry touches.
func (h *host) facts() map[string]string {
	facts := map[string]string{}
	for name, script := range map[string]string{
		"arguments": "cat /proc/cmdline",
		"groups":    "id -Gn core",
		"hashes":    "(grep ^core: /etc/shadow; grep ^team: /etc/gshadow) | cut -d: -f2",
		"homes":     "ls -A /var/home",
		"localtime": "readlink /etc/localtime",
		"appended":  "cat /etc/other.conf",
		"spare":     "systemctl is-enabled spare; systemctl is-active spare",
		"other":     "systemctl start other; systemctl is-active other",
		"drop-in":   "systemctl show --value -p Environment app",
	} {
		facts[name] = strings.TrimSpace(h.MustRun("sh", "-c", script+"; true"))
	}
	return facts
}

func TestHostUndoesEveryKindOfEntryAndRetries(t *testing.T) {
	const sleeper = "[Install]\nWantedBy=multi-user.target\n[Service]\nExecStart=/bin/sleep infinity\n"
	s := newSandbox(t)
	s.Commit("Start", files{"app.bu": app("1"), "pool.yaml": hosts()})
	h := s.boot("one", files{
		"/usr/share/zoneinfo/Fake":              "zone",
		"/etc/other.conf":                       "base\n",
		"/usr/lib/systemd/system/spare.service": sleeper,
		"/usr/lib/systemd/system/other.service": sleeper + "ExecStartPre=/bin/sh -c '! grep -q more /etc/other.conf || test -e /var/go'\n",
	})
	h.MustRun("systemctl", "enable", "spare.service", "other.service")
	h.MustRun("rpm-ostree", "kargs", "--append=console=ttyS0")
	h.Reboot()
	h.install(plan.Succeeded)
	before := h.facts()
	require.Contains(t, before["arguments"], "console=tty0 console=ttyS0")
	require.Contains(t, before["groups"], "sudo")

	commit := s.Commit("Change everything", files{"all.bu": everyEntry})
	assert.Contains(t, h.AwaitNote(commit, plan.Failed).Reason, "unit other.service ran before the change, and has failed")
	assert.Equal(t, before, h.facts())
	assert.Equal(t, 4, h.Boots(), "one reboot forward and one back")
	h.MustRun("sh", "-c", "test -d /var/lib/simmer/archive/*/var/home/ops")

	h.MustRun("touch", "/var/go")
	s.Remote("retry", "--pool", "hosts")
	h.AwaitNote(commit, plan.Succeeded)
	after := h.facts()
	assert.ElementsMatch(t, append(strings.Fields(before["groups"]), "team"), strings.Fields(after["groups"]))
	delete(after, "groups")
	assert.Equal(t, map[string]string{
		"arguments": strings.Replace(before["arguments"], "console=tty0 ", "", 1) + " foo=1 bar",
		"hashes":    "$6$s$user-marker\n$6$g$group-marker",
		"homes":     "core\nops",
		"localtime": "../usr/share/zoneinfo/Fake",
		"appended":  "base\nmore",
		"spare":     "masked\ninactive",
		"other":     "active",
		"drop-in":   "A=1",
	}, after)
	assert.Equal(t, 5, h.Boots())

	journal := h.MustRun("journalctl", "--no-pager")
	assert.NotRegexp(t, "(user|group)-marker", journal+s.Git("log", "--patch", "--all", "--not", "main"))
	assert.NotContains(t, journal, "ordering cycle")
	assert.Contains(t, h.MustRun("systemctl", "show", "-p", "After", "systemd-tmpfiles-setup"), "simmer-settle.service")
}

func TestHostLetsAToolFinishWhenSimmerIsStopped(t *testing.T) {
	const useradd = `#!/bin/sh
echo begin >> /var/log/app.log
until [ -e /var/go ]; do sleep 0.05; done
/usr/sbin/useradd "$@" && echo end >> /var/log/app.log
`
	s, h := managedHost(t, nil)
	h.WriteFile("/usr/local/sbin/useradd", useradd, 0o755)
	s.Commit("Add a user", files{"user.bu": "variant: fcos\nversion: 1.6.0\npasswd: {users: [{name: ops}]}\n"})
	h.awaitAppLog("begin")
	h.MustRun("systemctl", "stop", "--no-block", "simmer.service")
	s.Await("the stop to begin", func() bool {
		return h.MustRun("systemctl", "show", "--value", "-p", "ActiveState", "simmer.service") != "active\n"
	})
	h.MustRun("sh", "-c", "touch /var/go; systemctl stop simmer.service")
	assert.Contains(t, h.appLog(), "end")
}
