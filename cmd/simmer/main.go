// Command simmer keeps running machines on the Butane configs in a git repository.
//
// This package is flags and wiring. Each command has a file of its name, and each group of flags that commands share
// has a file flags_*.go. What a command does is in package reconciler, or in a package under internal/cli.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/simmer-gitops/simmer/internal/fleet/replace"
)

func main() {
	if err := replace.LaunchIfAsked(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	environ := os.Environ()
	getenv, err := withholdAgeKey()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	c := &console{stdout: os.Stdout, stderr: os.Stderr, getenv: getenv, environ: environ}
	status := execute(ctx, os.Args[1:], c)
	stop()
	os.Exit(status)
}
