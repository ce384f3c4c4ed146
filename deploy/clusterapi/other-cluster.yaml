# For a separate management cluster: the account whose token goes into --management-kubeconfig.
apiVersion: v1
kind: ServiceAccount
metadata: {name: simmer-clusterapi}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: simmer-clusterapi}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: simmer-clusterapi}
subjects:
- {kind: ServiceAccount, name: simmer-clusterapi}
