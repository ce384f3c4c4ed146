# What --provider exec needs besides deploy/. Add it there under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- rbac.yaml
