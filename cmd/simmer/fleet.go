package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/fleet/kubernetes"
	"github.com/simmer-gitops/simmer/internal/fleet/replace"
	"github.com/simmer-gitops/simmer/internal/fleet/sandbox"
	"github.com/simmer-gitops/simmer/internal/node/hostos"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// fleetFlags say where the nodes are.
type fleetFlags struct {
	name     string
	node     string
	labels   []string
	kube     kubeFlags
	kured    string
	provider providerFlags
}

func (f *fleetFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.name, "fleet", "", "where the nodes are: sandbox:DIR, host for this machine, kubernetes or openshift")
	flags.StringVar(&f.node, "node", "", "with --fleet host: the name of this machine (default the one it last ran under, or its hostname)")
	flags.StringSliceVar(&f.labels, "labels", nil, "with --fleet host: the labels of this machine, as KEY=VALUE or KEY")
	f.kube.add(command)
	f.provider.add(command)
	flags.StringVar(&f.kured, "kured", kubernetes.DefaultKured, `with --fleet kubernetes: the DaemonSet that holds kured's lock, or ""`)
}

// closableFleet is a fleet that holds locks or goroutines.
type closableFleet interface {
	fleet.Fleet
	Close()
}

// connection is what a fleet may need in order to be opened.
type connection struct {
	// acts is false for a command that only looks.
	acts bool
	// name is the reconciler's; "" for a command that looks and was given none.
	name   string
	roster *host.Roster
	log    *slog.Logger
}

type opener func(context.Context, connection) (closableFleet, error)

// fleetKind is one of the values of --fleet.
type fleetKind struct {
	traits fleet.Traits
	// name is the default of --name.
	name string
	open opener
	// noLoans, if set, says why the fleet is no fleet.Lender.
	noLoans string
	// lead, if set, calls run whenever this process is the one that may open the fleet to act.
	lead func(ctx context.Context, c connection, run func(context.Context) error) error
}

func (f *fleetFlags) kind() (fleetKind, error) {
	if err := f.provider.check(f.name); err != nil {
		return fleetKind{}, err
	}
	name, dir, _ := strings.Cut(f.name, ":")
	switch {
	case f.name == "":
		return fleetKind{}, errors.New("say where the nodes are: --fleet sandbox:DIR, --fleet host, --fleet kubernetes or --fleet openshift")
	case f.name == "host":
		return f.host()
	case f.node != "" || len(f.labels) > 0:
		return fleetKind{}, errors.New("--node and --labels go only with --fleet host")
	case f.name == "kubernetes":
		return f.kube.kind(f.kured, &f.provider), nil
	case f.name == "openshift":
		return f.kube.openShiftKind(), nil
	case name == "sandbox":
		return sandboxKind(dir, &f.provider), nil
	}
	return fleetKind{}, fmt.Errorf("the fleet %q is not supported; use sandbox:DIR, host, kubernetes or openshift", f.name)
}

func sandboxKind(dir string, provider *providerFlags) fleetKind {
	open := func(ctx context.Context, c connection) (replace.Base, error) {
		switch {
		case dir == "":
			return nil, errors.New("name the sandbox's folder: --fleet sandbox:DIR")
		case c.acts:
			return sandbox.Open(ctx, dir, c.log)
		}
		return sandbox.Watch(ctx, dir, c.log), nil
	}
	return fleetKind{traits: sandbox.Traits(), name: "default", open: provider.replacing(true, open)}
}

func (f *fleetFlags) host() (kind fleetKind, err error) {
	options := host.Options{Root: "/", Name: f.node, Labels: map[string]string{}}
	if options.Name == "" {
		if options.Name, err = host.DefaultName(options.Root); err != nil {
			return kind, fmt.Errorf("name this machine with --node: %w", err)
		}
	}
	for _, label := range f.labels {
		key, value, _ := strings.Cut(label, "=")
		options.Labels[key] = value
	}
	return fleetKind{traits: host.Traits(), name: options.Name, open: func(ctx context.Context, c connection) (closableFleet, error) {
		system, err := openHost(c.log)
		if err != nil {
			return nil, err
		}
		options.System, options.Roster, options.Log = system, c.roster, c.log
		if c.acts {
			return host.Open(ctx, options)
		}
		return host.Watch(ctx, options), nil
	}}, nil
}

// openHost returns this machine's System. Its connections end with the process.
func openHost(log *slog.Logger) (hostos.System, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("working on this machine needs root; to rehearse without, use --fleet sandbox:DIR")
	}
	return hostos.New(hostos.Options{Root: "/", Log: log})
}
