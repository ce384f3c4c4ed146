package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/replace"
)

// providerFlags say what makes new machines. That is never read from the repository.
type providerFlags struct {
	name    string
	timeout time.Duration
	// management reaches Cluster API's management cluster.
	management kubeFlags
}

func (p *providerFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&p.name, "provider", "", "what makes and deletes machines when nodes are replaced: exec:PROGRAM or clusterapi")
	flags.StringVar(&p.management.kubeconfig, "management-kubeconfig", "", "with --provider clusterapi: the kubeconfig of the management cluster (default the Nodes' cluster)")
	if command.Name() == "run" {
		flags.DurationVar(&p.timeout, "provider-timeout", 10*time.Minute, "with --provider exec: how long each call may take")
	}
}

// replacing returns the opener of a fleet that has the level Replace. blank is as in replace.Options.
func (p *providerFlags) replacing(blank bool, open func(context.Context, connection) (replace.Base, error)) opener {
	return func(ctx context.Context, c connection) (closableFleet, error) {
		provider, err := p.program(c.acts)
		if err != nil {
			return nil, err
		}
		base, err := open(ctx, c)
		if err != nil {
			return nil, err
		}
		return replace.Wrap(ctx, base, replace.Options{Provider: provider, Acts: c.acts, Blank: blank, Log: c.log}), nil
	}
}

func (p *providerFlags) check(fleetName string) error {
	switch path, isExec := strings.CutPrefix(p.name, "exec:"); {
	case p.name == clusterAPI && fleetName != "kubernetes":
		return errors.New("--provider clusterapi goes only with --fleet kubernetes")
	case p.name != clusterAPI && p.management.kubeconfig != "":
		return errors.New("--management-kubeconfig goes only with --provider clusterapi")
	case p.name == "" || p.name == clusterAPI:
	case !isExec || path == "":
		return fmt.Errorf("the provider %q is not supported; use exec:PROGRAM or clusterapi", p.name)
	case fleetName != "kubernetes" && !strings.HasPrefix(fleetName, "sandbox"):
		return errors.New("--provider goes only with --fleet kubernetes or sandbox:DIR")
	}
	return nil
}

// program is looked for only if it will be run.
func (p *providerFlags) program(acts bool) (replace.Provider, error) {
	path, isExec := strings.CutPrefix(p.name, "exec:")
	if !isExec {
		return nil, nil
	}
	if acts && p.timeout <= 0 {
		return nil, errors.New("--provider-timeout must be more than 0")
	}
	switch _, err := exec.LookPath(path); {
	case acts && errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("the provider %q cannot be run; see that it is executable", path)
	case acts && err != nil:
		return nil, fmt.Errorf("--provider takes the path of a program, with no arguments: %w", err)
	}
	return replace.Program{Path: path, Timeout: p.timeout}, nil
}
