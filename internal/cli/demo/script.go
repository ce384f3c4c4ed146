package demo

import (
	"fmt"
	"strings"
)

// The folders of the demo.
const (
	remote   = "config.git"
	workTree = "config"
	sandbox  = "nodes"
)

const chrony = `variant: openshift
version: 4.20.0
metadata:
  name: 99-worker-chrony
  labels:
    machineconfiguration.openshift.io/role: worker
storage:
  files:
    - path: /etc/chrony.conf
      mode: 0644
      overwrite: true
      contents:
        inline: |
          pool %s iburst
          driftfile /var/lib/chrony/drift
`

const rule = `apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata:
  name: cluster
spec:
  nodeDisruptionPolicy:
    files:
      - path: /etc/chrony.conf
        actions:
          - type: Restart
            restart:
              serviceName: chronyd.service
`

func play(s *stage) {
	useServer := func(server string) { s.write(workTree+"/99-worker-chrony.bu", fmt.Sprintf(chrony, server)) }
	repo := []string{"--repo", s.path(remote)}
	simmer := func(command string, args ...string) { s.simmer(append(append([]string{command}, repo...), args...)...) }
	run := func() { simmer("run", "--fleet", "sandbox:"+s.path(sandbox), "--cache-dir", s.path("cache"), "--once") }

	s.say("== 1. A repository with one Butane file, and three nodes that are only folders\n")
	for _, node := range []string{"w1", "w2", "w3"} {
		s.write(sandbox+"/"+node+"/node.yaml", "labels:\n  node-role.kubernetes.io/worker: \"\"\n")
	}
	useServer("a.ntp.example")
	s.git(".", "init", "--quiet", "--bare", remote)
	s.git(remote, "symbolic-ref", "HEAD", "refs/heads/main")
	s.git(workTree, "init", "--quiet")
	s.git(workTree, "symbolic-ref", "HEAD", "refs/heads/main")
	s.git(workTree, "remote", "add", "origin", s.path(remote))
	s.push("Set up chrony")
	s.simmer("plan", s.path(workTree), "--fleet", "sandbox:"+s.path(sandbox), "--diff", "always")

	s.say("\n== 2. No rule covers the file, so the nodes reboot, one at a time\n")
	run()

	s.say("\n== 3. With an OpenShift node disruption policy, the next change is one restart\n")
	s.write(workTree+"/policy.yaml", rule)
	useServer("b.ntp.example")
	s.simmer("plan", s.path(workTree), "--base", "HEAD", "--diff", "always")
	s.push("Restart chronyd rather than reboot")
	run()

	s.say("\n== 4. A branch pauses it, and the commits that pile up share one restart\n")
	simmer("pause", "--reason", "change freeze")
	for _, server := range []string{"c.ntp.example", "d.ntp.example"} {
		useServer(server)
		s.push("Use " + server)
		run()
	}
	simmer("resume")
	run()
	s.cat(sandbox + "/w1/actions.log")
	s.cat(sandbox + "/w1/root/etc/chrony.conf")

	s.say("\n== 5. Git holds what was planned, and what came of it\n")
	plans := s.git(remote, "log", "--oneline", "simmer/plans/default")
	s.say("$ git log --oneline simmer/plans/default\n%s", strings.TrimSpace(plans))
	notes := s.git(remote, "log", "--oneline", "--notes=simmer/*", "-2")
	s.say("$ git log --oneline --notes='simmer/*' -2\n%s", strings.TrimSpace(notes))
	simmer("status")
	if s.Keep {
		s.say("\nAll of it is in %s. Edit config/, push, and repeat the commands above from there.", s.Dir)
	} else {
		s.say("\nTo keep the repository and the nodes, run `simmer demo --dir DIR`. " +
			"To start your own, run `simmer init DIR`.")
	}
}
