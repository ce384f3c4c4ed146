package guard

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/wait"
)

// A probe is a new process, because the running one may have an older binary and older settings than the disk has,
// and keeps connections, certificate authorities and the resolver's config that a new start would not have.

// ProbeVariable makes `simmer run` a probe. It names the file for the Result.
// One version of Simmer probes with another, so neither this nor the fields of Result may change.
const ProbeVariable = "SIMMER_GUARD_PROBE"

const (
	resultFile = "/run/simmer/probe.json"
	// startAttempts is how often in a row a probe may fail to start. Once can be chance, as when a shutdown begins.
	startAttempts = 3
	// longestPause keeps the probes of a wrong credential under the limits at which forges ban an address.
	longestPause = 30 * time.Second
	// shortestHang is how long a probe must have been silent to be called hung.
	shortestHang = 5 * time.Second
)

// Result is what a probe has found.
type Result struct {
	Reached bool `json:"reached,omitempty"`
	// Reason says why not. It goes to git, so it quotes no setting and no answer of a server.
	Reason string `json:"reason,omitempty"`
	// Answered is set if the repository has answered, and the reason is therefore no outage.
	Answered bool `json:"answered,omitempty"`
	// Provisional is set on the result that a probe leaves before it calls the repository. That stands only if the
	// guard's time runs out while the probe still waits.
	Provisional bool `json:"provisional,omitempty"`
}

// Write hands the result to the process that has started the probe.
func (r Result) Write(file string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}

func (r Result) err() error {
	switch {
	case r.Reached:
		return nil
	case r.Answered:
		return machine.ConfigError{Err: errors.New(r.Reason)}
	default:
		return errors.New(r.Reason)
	}
}

// prober starts Simmer as it is now configured.
type prober interface {
	// run returns when the probe has ended. It says how that went, for the case that there is no Result.
	run(ctx context.Context) (ending string)
	// fault is the reason against a config on which the probe has that ending.
	fault(ending string) error
	close()
}

func (h *Host) newProber(ctx context.Context) (prober, error) {
	invocation, err := h.ServiceInvocation(ctx)
	switch {
	case err != nil:
		return nil, err
	case invocation == "":
		command, err := h.commandAsItCanRun()
		return commandProber{command: command, resultFile: h.resultFile()}, err
	default:
		return h.newServiceProber(ctx)
	}
}

func (h *Host) resultFile() string { return filepath.Join(h.options.Root, resultFile) }

// awaitRepository probes until Simmer has reached its repository, cannot start, or ctx ends.
func (h *Host) awaitRepository(ctx context.Context) error {
	probe, err := h.newProber(ctx)
	if err != nil {
		return err
	}
	defer probe.close()
	var missing error
	failedStarts := 0
	for pause := retryInterval; ; pause = min(2*pause, longestPause, h.options.Timeout/8) {
		began := time.Now()
		result, ending := h.probeOnce(ctx, probe)
		switch {
		case result != nil && result.Reached:
			return nil
		case ctx.Err() != nil && missing != nil:
			// A probe that was cut short knows less than the last that ended.
			return missing
		case result != nil:
			missing = result.err()
			failedStarts = 0
		case ctx.Err() == nil:
			missing = probe.fault(ending)
			failedStarts++
		case time.Since(began) >= shortestHang:
			missing = probe.fault("hangs")
		default:
			missing = errors.New("the repository had not yet been reached")
		}
		if failedStarts == startAttempts || wait.For(ctx, pause) != nil {
			return missing
		}
		h.log.Warn("cannot confirm the change yet", "reason", missing)
	}
}

// probeOnce returns no Result if the probe has not come as far as to write one.
func (h *Host) probeOnce(ctx context.Context, probe prober) (_ *Result, ending string) {
	file := h.resultFile()
	if err := os.RemoveAll(file); err != nil {
		h.log.Warn("the result of an earlier probe is in the way", "error", err)
		return &Result{Reason: "Simmer could not be probed"}, ""
	}
	ending = probe.run(ctx)
	var result Result
	data, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(data, &result) != nil {
		return nil, ending
	}
	if result.Provisional && ctx.Err() == nil {
		crash := "crashed while it read the repository"
		if _, how, found := strings.Cut(ending, ": "); found {
			crash += ": " + how
		}
		return nil, crash
	}
	return &result, ending
}
