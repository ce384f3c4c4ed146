// Package vm tests a host on a virtual machine with a real kernel, Ignition, ostree, SELinux and podman.
package vm
