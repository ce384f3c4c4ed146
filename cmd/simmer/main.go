// Command simmer keeps running machines on the Butane configs in a git repository.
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
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	status := execute(ctx, os.Args[1:], &console{stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, environ: os.Environ()})
	stop()
	os.Exit(status)
}
