package factory

import (
	"context"
	"errors"

	"github.com/simmer-gitops/simmer/internal/fleet/replace"
	"github.com/simmer-gitops/simmer/internal/fleet/sandbox"
)

var errNoSandbox = errors.New("name the sandbox's folder: --fleet sandbox:DIR")

func (s *Settings) sandbox(dir string) Kind {
	watch := func(ctx context.Context, c Connection) (Observer, error) {
		if dir == "" {
			return nil, errNoSandbox
		}
		return replace.Watch(sandbox.Watch(ctx, dir, c.Log), s.Provider.isProgram()), nil
	}
	open := func(ctx context.Context, c Connection) (Fleet, error) {
		provider, err := s.Provider.program()
		if err != nil {
			return nil, err
		}
		if dir == "" {
			return nil, errNoSandbox
		}
		nodes, err := sandbox.Open(ctx, dir, c.Log)
		if err != nil {
			return nil, err
		}
		return replace.Wrap(ctx, nodes, replace.Options{Provider: provider, Blank: true, Log: c.Log}), nil
	}
	return Kind{Traits: sandbox.Traits(), DefaultName: defaultName, Watch: watch, open: open}
}
