apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata:
  name: base
spec:
  files:
    - path: /etc/motd.d
      actions: [{type: None}]
    - path: /etc/chrony.conf
      actions: [{type: Restart, restart: {serviceName: chronyd.service}}]
    - path: /etc/sysctl.d/*.conf
      actions: [{type: Restart, restart: {serviceName: systemd-sysctl.service}}]
---
apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata:
  name: web
spec:
  pools: [web]
  files:
    - path: /var/srv/web
      actions: [{type: None}]
  units:
    # Covers the quadlet that this service is generated from.
    - name: web.service
      actions: [{type: Restart}]
