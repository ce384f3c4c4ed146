apiVersion: simmer.dev/v1
kind: Pool
metadata: {name: hosts}
spec:
  configs: ["*.bu"]
  soak: {first: 1s}
  checks:
    - http: http://127.0.0.1:8080/version
      timeout: 1m
---
apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata: {name: hosts}
spec:
  files:
    - path: /var/srv/web
      actions: [{type: None}]
    - path: /etc/many
      actions: [{type: None}]
    - path: /etc/sudoers.d
      actions: [{type: None}]
    - path: /etc/legacy.conf
      actions: [{type: None}]
    - path: /etc/app
      actions: [{type: Restart, restart: {serviceName: app.service}}]
    - path: /etc/ssh/sshd_config.d
      actions: [{type: Reload, reload: {serviceName: ssh.service}}]
    - path: /etc/systemd/network
      actions: [{type: Restart, restart: {serviceName: systemd-networkd.service}}]
    - path: /usr/local/bin/simmer
      actions: [{type: Restart, restart: {serviceName: simmer.service}}]
  units:
    - name: web.service
      actions: [{type: Restart}]
    - name: legacy.service
      actions: [{type: DaemonReload}]
