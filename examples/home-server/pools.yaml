apiVersion: simmer.dev/v1
kind: Pool
metadata:
  name: dns
spec:
  configs: [common/base.bu, dns/dns.bu]
  nodes: [dns1, dns2]
  # Both pools name this budget, so only one of the three machines is down at a time.
  budget: machines
  templates: [dns/dns.container]
  vars:
    ssh_key: ssh-ed25519 AAAA-put-your-public-key-here
  nodeVars:
    dns1: {address: 192.168.1.11}
    dns2: {address: 192.168.1.12}
  secretFiles: [dns/secrets.sops.yaml]
---
apiVersion: simmer.dev/v1
kind: Pool
metadata:
  name: nas
spec:
  configs: [common/base.bu, nas/nas.bu]
  nodes: [nas]
  budget: machines
  vars:
    ssh_key: ssh-ed25519 AAAA-put-your-public-key-here
    address: 192.168.1.10
