# Whoever can create a pod here is root on every node.
apiVersion: v1
kind: Namespace
metadata:
  name: simmer-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
---
# Holds only the rendered configs and their keys, so that agents and those who
# plan need no access to the Secrets with the git credentials.
apiVersion: v1
kind: Namespace
metadata:
  name: simmer-configs
  labels:
    pod-security.kubernetes.io/enforce: restricted
