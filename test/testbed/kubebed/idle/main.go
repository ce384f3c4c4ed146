//go:build linux

// Idle is the only program in the test cluster's own images. It waits until it
// is told to stop. "idle ROOT PROGRAM ARGUMENT..." instead runs a program of the
// tree at ROOT, which lets a pod borrow the tools of its node.
package main

import (
	"log"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	if len(os.Args) > 2 {
		log.Fatal(runIn(os.Args[1], os.Args[2:]))
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	<-stop
}

// runIn returns only if it fails.
func runIn(root string, command []string) error {
	if err := syscall.Chroot(root); err != nil {
		return err
	}
	if err := os.Chdir("/"); err != nil {
		return err
	}
	return syscall.Exec(command[0], command, os.Environ())
}
