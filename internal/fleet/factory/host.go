package factory

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/guard"
	"github.com/simmer-gitops/simmer/internal/node/hostos"
)

const hostRoot = "/"

func (s *Settings) host() (Kind, error) {
	name := s.Node
	if name == "" {
		var err error
		name, err = host.DefaultName(hostRoot)
		if err != nil {
			return Kind{}, fmt.Errorf("name this machine with --node: %w", err)
		}
	}
	watch := func(ctx context.Context, c Connection) (Observer, error) {
		options, err := s.hostOptions(name, c)
		if err != nil {
			return nil, err
		}
		return host.Watch(ctx, options), nil
	}
	open := func(ctx context.Context, c Connection) (Fleet, error) {
		options, err := s.hostOptions(name, c)
		if err != nil {
			return nil, err
		}
		command, err := guard.OwnCommand()
		if err != nil {
			return nil, err
		}
		timer := guard.Options{Root: hostRoot, System: options.System, Program: "/proc/self/exe", Timeout: s.GuardTimeout}
		options.Guard = guard.NewHost(timer, command, c.Log)
		return host.Open(ctx, options)
	}
	return Kind{Traits: host.Traits(), DefaultName: name, Watch: watch, open: open}, nil
}

func (s *Settings) hostOptions(name string, c Connection) (host.Options, error) {
	system, err := ThisMachine(c.Log)
	options := host.Options{Root: hostRoot, System: system, Name: name, Labels: s.HostLabels(), Log: c.Log}
	if c.Source != nil {
		options.Roster = host.NewRoster(c.Source, c.Branch, c.Path)
	}
	return options, err
}

// HostLabels are the Labels by their keys.
func (s *Settings) HostLabels() map[string]string {
	labels := map[string]string{}
	for _, label := range s.Labels {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}
	return labels
}

// ThisMachine returns the System of the machine that this process runs on. Its connections end with the process.
func ThisMachine(log *slog.Logger) (hostos.System, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("working on this machine needs root; to rehearse without, use --fleet sandbox:DIR")
	}
	return hostos.New(hostos.Options{Root: hostRoot, Log: log})
}
