package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/machine"
)

// serviceProber probes with a copy of simmer.service as that now is on disk. So systemd itself reads the settings and
// sets up the sandbox, with no restart of the service and no daemon-reload that the plan does not have.
type serviceProber struct{ *Host }

func (h *Host) newServiceProber(ctx context.Context) (prober, error) {
	service, err := h.loadService()
	if err != nil {
		return nil, err
	}
	p := serviceProber{h}
	if err := p.checkRequirements(ctx, service); err != nil {
		return nil, err
	}
	text := probeUnitText(service, h.options.Timeout)
	if _, err := h.put(ctx, probeUnitFile, 0o600, strings.NewReader(text)); err != nil {
		return nil, err
	}
	return p, nil
}

// checkRequirements stands in for the dependencies that the copy lacks, since a probe must start no other unit.
func (p serviceProber) checkRequirements(ctx context.Context, service unitfile.Unit) error {
	for key, value := range service.Settings("Unit") {
		if !slices.Contains([]string{"Requires", "Requisite", "BindsTo"}, key) {
			continue
		}
		for name := range strings.FieldsSeq(value) {
			if !unitfile.Name(name).Valid() {
				continue
			}
			state, err := p.options.System.Unit(ctx, name)
			if err == nil && (!state.Exists || state.Masked) {
				return keptFromStarting("requires a unit that is missing or masked", "simmer")
			}
		}
	}
	return nil
}

func (p serviceProber) run(ctx context.Context) (ending string) {
	system := p.options.System
	// systemd forgets a unit that is stopped, and so reads the file again.
	errStop := system.Stop(ctx, probeUnit)
	errStart := system.Restart(ctx, probeUnit)
	state, errState := system.Unit(ctx, probeUnit)
	if err := errors.Join(errStop, errStart, errState); err != nil {
		p.log.Debug("the probe has not ended well", "error", err)
	}
	return probeEnding(state, errStart == nil)
}

// probeEnding describes a probe that has left no Result. started is set if its job has succeeded.
func probeEnding(state machine.UnitState, started bool) string {
	switch {
	case state.Failure != "":
		return "did not start: " + state.Failure
	case !started:
		return "did not start"
	case state.ActiveState == "active":
		return "exits as soon as it starts"
	default:
		return "did not start: a condition is not met"
	}
}

func (serviceProber) fault(ending string) error {
	return keptFromStarting(ending, strings.TrimSuffix(probeUnit, ".service"))
}

// close must also work after the change's context has ended, since a probe that hangs is still running then.
func (p serviceProber) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	if err := errors.Join(p.options.System.Stop(ctx, probeUnit), p.remove(probeUnitFile)); err != nil {
		p.log.Warn("could not remove "+probeUnit, "error", err)
	}
}

// probeUnitText copies what decides whether and how the service's program starts, and makes that a oneshot.
func probeUnitText(service unitfile.Unit, timeout time.Duration) string {
	// These specifiers come from the unit's name, and must mean in the copy what they mean in the service.
	ownName := strings.NewReplacer(
		"%%", "%%", "%n", "simmer.service", "%N", "simmer", "%p", "simmer", "%P", "simmer", "%j", "simmer", "%J", "simmer")
	var conditions, settings strings.Builder
	for key, value := range service.Settings("Unit") {
		if strings.HasPrefix(key, "Condition") || strings.HasPrefix(key, "Assert") {
			fmt.Fprintf(&conditions, "%s=%s\n", key, ownName.Replace(value))
		}
	}
	for key, value := range service.Settings("Service") {
		if !concernsRunningService(key) {
			fmt.Fprintf(&settings, "%s=%s\n", key, ownName.Replace(value))
		}
	}
	return fmt.Sprintf(`[Unit]
Description=Simmer: reach the repository as simmer.service is now configured
%sStartLimitIntervalSec=0
%s
[Service]
%sType=oneshot
RemainAfterExit=yes
RuntimeDirectoryPreserve=yes
TimeoutStartSec=%dms
TimeoutStopSec=5s
Environment=%s=%s
`, early, &conditions, &settings, (timeout + time.Minute).Milliseconds(), ProbeVariable, resultFile)
}

// concernsRunningService reports whether a key of [Service] is about what follows a start. In the copy it would have
// effects that no plan names, or clash with the service that runs.
func concernsRunningService(key string) bool {
	for _, prefix := range []string{"Restart", "ExecStop", "ExecReload", "Watchdog", "StartLimit", "RuntimeMax"} {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return slices.Contains([]string{
		"Type", "ExitType", "ExecStartPost", "PIDFile", "BusName", "Sockets", "FailureAction",
	}, key)
}
