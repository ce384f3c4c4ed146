apiVersion: simmer.dev/v1
kind: Pool
metadata:
  name: default
spec:
  # With no nodeSelector and no nodes, every host or sandbox node joins.
  configs: ["*.bu"]
  maxUnavailable: 1
