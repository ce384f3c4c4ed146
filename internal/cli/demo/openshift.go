package demo

import "fmt"

// chronyConfig takes the time server.
const chronyConfig = `variant: openshift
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

const chronyPolicy = `apiVersion: operator.openshift.io/v1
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

// playOpenShift changes the time server of OpenShift workers, first without a rule and then with one.
func playOpenShift(stage *stage) {
	stage.say("\n== 6. OpenShift configs go by OpenShift's rules: without one, the nodes reboot\n")
	const worker = "labels:\n  node-role.kubernetes.io/worker: \"\"\n"
	s := newSite(stage, "openshift", "workers", []string{"w1", "w2", "w3"}, worker)
	useServer := func(server string) { s.edit("99-worker-chrony.bu", fmt.Sprintf(chronyConfig, server)) }
	useServer("a.ntp.example")
	s.push("Set up chrony")
	s.simmer("plan", s.path(s.workTree), "--fleet", s.fleet(), "--diff", "always")
	s.run()

	s.say("\n== 7. With an OpenShift node disruption policy, the next change is one restart\n")
	s.edit("policy.yaml", chronyPolicy)
	useServer("b.ntp.example")
	s.planEdits()
	s.push("Restart chronyd rather than reboot")
	s.run()
	s.cat("workers/w1/actions.log")
	s.cat("workers/w1/root/etc/chrony.conf")
}
