package main

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/credentials/keyfile"
	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/internal/notify/announce"
	"github.com/simmer-gitops/simmer/internal/server/listen"
	"github.com/simmer-gitops/simmer/internal/server/metrics"
	"github.com/simmer-gitops/simmer/internal/server/webhook"
	"github.com/simmer-gitops/simmer/reconciler"
)

// outletFlags connect the loop with services other than git and the fleet.
type outletFlags struct {
	listen, webhookSecretFile, notifyURLFile string
	forge                                    forgeFlags
}

func (o *outletFlags) add(command *cobra.Command) {
	o.forge.add(command)
	flags := command.Flags()
	flags.StringVar(&o.listen, "listen", "", "serve /healthz, /readyz and /metrics at this address, such as :8080")
	flags.StringVar(&o.webhookSecretFile, "webhook-secret-file", "", "with --listen: serve /webhook, for pushes that prove the secret in this file")
	flags.StringVar(&o.notifyURLFile, "notify-url-file", "", "post failures and finished rollouts to the URL in this file, as Slack takes them")
}

// secretFile returns a function that reads a flag's file afresh, having tried it once.
func secretFile(flag, file string) (func() ([]byte, error), error) {
	read := func() ([]byte, error) { return keyfile.Value("--"+flag, file) }
	_, err := read()
	return read, err
}

// sinks are the services that hear of new states, by what they are sent.
func (o *outletFlags) sinks(remote remoteFlags, options *reconciler.Options) (map[string]announce.Sink, error) {
	sinks := map[string]announce.Sink{}
	if o.notifyURLFile != "" {
		address, err := secretFile("notify-url-file", o.notifyURLFile)
		if err != nil {
			return nil, err
		}
		if first, _ := address(); !download.Supported(string(first)) {
			return nil, errors.New("the file that --notify-url-file names must hold an http or https URL")
		}
		sinks["a notification"] = announce.Notify(options.Name, address)
	}
	status, err := o.forge.sink(remote, options.Name)
	if status != nil {
		sinks["a commit status"] = status
	}
	return sinks, err
}

// announce has the loop tell the sinks, until stop is called.
func (o *outletFlags) announce(ctx context.Context, remote remoteFlags, options *reconciler.Options) (stop func(), err error) {
	sinks, err := o.sinks(remote, options)
	var announcers []*announce.Announcer
	for name, sink := range sinks {
		announcer := announce.Start(ctx, name, sink, options.Log)
		announcers = append(announcers, announcer)
		options.Subscribers = append(options.Subscribers, announcer.Update)
	}
	return func() {
		for _, announcer := range announcers {
			announcer.Close()
		}
	}, err
}

// serve starts the HTTP endpoints. The server is nil without --listen.
func (o *outletFlags) serve(ctx context.Context, options *reconciler.Options) (*listen.Server, error) {
	if o.listen == "" {
		if o.webhookSecretFile != "" {
			return nil, errors.New("--webhook-secret-file needs --listen")
		}
		return nil, nil
	}
	// A controller that waits to become the leader has taken no step, and is ready.
	var troubled atomic.Bool
	measured := metrics.New()
	readiness := func(snapshot reconciler.Snapshot) { troubled.Store(snapshot.Trouble != nil) }
	options.Subscribers = append(options.Subscribers, measured.Update, readiness)
	throttle := webhook.NewThrottle(ctx)
	hook := webhook.Handler{Wake: throttle.Request, Log: options.Log}
	var err error
	if o.webhookSecretFile != "" {
		if hook.Secret, err = secretFile("webhook-secret-file", o.webhookSecretFile); err != nil {
			return nil, err
		}
	}
	server, err := listen.Start(o.listen, func() bool { return !troubled.Load() }, options.Log)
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
