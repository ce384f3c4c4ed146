package main

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/server/listen"
	"github.com/simmer-gitops/simmer/internal/server/metrics"
	"github.com/simmer-gitops/simmer/internal/server/webhook"
	"github.com/simmer-gitops/simmer/reconciler"
)

// serverFlags say which HTTP endpoints the loop serves.
type serverFlags struct {
	listen, webhookSecretFile string
}

func (f *serverFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.listen, "listen", "", "serve /healthz, /readyz and /metrics at this address, such as :8080")
	flags.StringVar(&f.webhookSecretFile, "webhook-secret-file", "",
		"with --listen: serve /webhook, for pushes that prove the secret in this file")
	markFiles(command, "webhook-secret-file")
}

func (f *serverFlags) check() error {
	if f.listen == "" && f.webhookSecretFile != "" {
		return errors.New("--webhook-secret-file needs --listen")
	}
	return nil
}

// start starts the HTTP endpoints, and connects them to the loop through its options.
// The server is nil without --listen.
func (f *serverFlags) start(ctx context.Context, options *reconciler.Options) (*listen.Server, error) {
	if f.listen == "" {
		return nil, f.check()
	}
	// A controller that waits to become the leader has taken no step, and is ready.
	var troubled atomic.Bool
	measured := metrics.New()
	readiness := func(snapshot reconciler.Snapshot) { troubled.Store(snapshot.Trouble != nil) }
	options.Subscribers = append(options.Subscribers, measured.Update, readiness)
	throttle := webhook.NewThrottle(ctx)
	hook := webhook.Handler{Wake: throttle.Request, Log: options.Log}
	if f.webhookSecretFile != "" {
		secret, err := secretFile("webhook-secret-file", f.webhookSecretFile)
		if err != nil {
			return nil, err
		}
		hook.Secret = secret
	}
	server, err := listen.Start(f.listen, func() bool { return !troubled.Load() }, options.Log)
	if err != nil {
		return nil, err
	}
	server.Handle("GET /metrics", measured.Handler())
	if hook.Secret != nil {
		options.Wake = throttle.Wakes()
		server.Handle("POST /webhook", hook)
	}
	return server, nil
}
