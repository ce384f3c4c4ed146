apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - 99-worker-kdump.yaml
patches:
  - target:
      kind: MachineConfig
      name: 99-worker-kernel
    patch: |-
      - op: add
        path: /spec/kernelArguments/-
        value: crashkernel=512M
