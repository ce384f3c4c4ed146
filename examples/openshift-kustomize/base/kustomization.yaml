apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - 99-worker-chrony.yaml # Simmer reads its source, 99-worker-chrony.bu
  - 99-worker-kernel.yaml
  - disruption.yaml
  - pools.yaml
