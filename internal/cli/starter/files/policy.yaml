# A change that no rule covers reboots the node. `simmer plan` then prints a rule to paste.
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
