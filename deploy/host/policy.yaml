# With these rules, a commit that upgrades or reconfigures Simmer restarts only Simmer, and does not reboot the host.
apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata:
  name: simmer
spec:
  files:
    - path: /usr/local/bin/simmer
      actions: [{type: Restart, restart: {serviceName: simmer.service}}]
    - path: /opt/bin/simmer
      actions: [{type: Restart, restart: {serviceName: simmer.service}}]
    - path: /etc/simmer
      actions: [{type: Restart, restart: {serviceName: simmer.service}}]
  units:
    - name: simmer.service
      actions: [{type: Restart}]
    - name: simmer-settle.service
      actions: [{type: DaemonReload}]
