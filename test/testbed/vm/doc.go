// Package vm boots a virtual machine that is close to Fedora CoreOS: a real kernel, Ignition, ostree, SELinux
// and podman, on a Debian base. QEMU emulates its processor, so it needs no KVM, and a boot takes about a minute.
// Its network exists only inside QEMU, and reaches nothing but the ports on loopback that a test forwards.
//
// Three things stand in for parts of CoreOS: this package for the boot loader, a script that calls ostree for
// "rpm-ostree kargs", and a small SELinux module for Fedora's container policy. The folder "os" holds the files
// that the image adds to Debian. The package works only on Linux.
package vm
