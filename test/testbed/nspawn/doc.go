// Package nspawn boots test machines with systemd-nspawn: real systemd, sshd and
// reboots, in a tree that is laid out as Fedora CoreOS is. They have a read-only
// /usr, /usr/etc, ostree's links into /var, the user core, accounts in /usr/lib,
// git, an ssh client, a stand-in for "rpm-ostree kargs", and no network but
// loopback unless they are given one. It works only on Linux.
package nspawn
