// Package kubebed runs Kubernetes clusters for tests: a real control plane, and
// nodes that kwok plays. It works only on Linux, and installs its programs with
// micromamba and go the first time that it needs them.
package kubebed
