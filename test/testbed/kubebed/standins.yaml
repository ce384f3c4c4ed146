# Kinds that meet Cluster API's contracts for a control plane and for infrastructure, and hold whatever a test puts in them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: standincontrolplanes.testbed.simmer.dev
  labels: {cluster.x-k8s.io/v1beta2: v1}
spec:
  group: testbed.simmer.dev
  scope: Namespaced
  names: {kind: StandInControlPlane, plural: standincontrolplanes}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: standinmachines.testbed.simmer.dev
  labels: {cluster.x-k8s.io/v1beta2: v1}
spec:
  group: testbed.simmer.dev
  scope: Namespaced
  names: {kind: StandInMachine, plural: standinmachines}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: standinmachinetemplates.testbed.simmer.dev
  labels: {cluster.x-k8s.io/v1beta2: v1}
spec:
  group: testbed.simmer.dev
  scope: Namespaced
  names: {kind: StandInMachineTemplate, plural: standinmachinetemplates}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
