// Package kubebed runs Kubernetes clusters for tests: a real control plane,
// nodes that kwok plays, and test machines with a real kubelet and containerd. It
// works only on Linux, and installs its programs with micromamba and go the first
// time that it needs them.
package kubebed
