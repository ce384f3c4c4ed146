# Whoever can create a pod here can write MachineConfigs, and so is root on every node.
apiVersion: v1
kind: Namespace
metadata:
  name: simmer-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
