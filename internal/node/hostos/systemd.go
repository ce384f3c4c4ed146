//go:build linux

package hostos

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/simmer-gitops/simmer/internal/node/machine"
)

const (
	// defaultJobTimeout is how long a job may take at the least, since a service can ask systemd for more time.
	defaultJobTimeout = 15 * time.Minute
	jobPollInterval   = 500 * time.Millisecond
	jobDone           = "done"
)

type systemd struct {
	bus
	jobTimeout     time.Duration
	endlessTimeout time.Duration
}

func newSystemd(root string) *systemd {
	return &systemd{bus: bus{root: root}, jobTimeout: defaultJobTimeout, endlessTimeout: defaultEndlessTimeout}
}

// properties are a unit's, of all its interfaces.
type properties map[string]any

// property returns the zero value for what this kind of unit does not have.
func property[T any](p properties, name string) T {
	value, _ := p[name].(T)
	return value
}

func (p properties) state() machine.UnitState {
	load := property[string](p, "LoadState")
	job := property[[]any](p, "Job")
	startedAt := property[uint64](p, "InactiveExitTimestampMonotonic")
	return machine.UnitState{
		Exists:      load != "not-found",
		Masked:      load == "masked",
		Invalid:     load == "bad-setting" || load == "error",
		Started:     startedAt != 0,
		CanReload:   property[bool](p, "CanReload"),
		ActiveState: property[string](p, "ActiveState"),
		HasJob:      len(job) > 0 && job[0] != uint32(0),
		Oneshot:     property[string](p, "Type") == "oneshot",
		Skipped: !property[bool](p, "ConditionResult") && property[uint64](p, "ConditionTimestamp") != 0 ||
			property[string](p, "Result") == "exec-condition",
		Triggered:  len(property[[]string](p, "TriggeredBy")) > 0,
		Scheduled:  slices.ContainsFunc(p.lists("TriggeredBy"), isTimerOrPath),
		KeptUp:     slices.Contains([]string{"always", "on-success"}, property[string](p, "Restart")),
		Invocation: fmt.Sprintf("%x", property[[]byte](p, "InvocationID")),
		Restarts:   int(property[uint32](p, "NRestarts")),
		StartedAt:  time.Duration(startedAt) * time.Microsecond,
		Failure:    p.failure(),
	}
}

func isTimerOrPath(unit string) bool { return path.Ext(unit) == ".timer" || path.Ext(unit) == ".path" }

func (s *systemd) properties(ctx context.Context, unit string) (p properties, err error) {
	err = s.call(ctx, func(ctx context.Context, conn *sd.Conn) error {
		p, err = conn.GetAllPropertiesContext(ctx, unit)
		return err
	})
	return p, err
}

func (s *systemd) Unit(ctx context.Context, name string) (machine.UnitState, error) {
	p, err := s.properties(ctx, name)
	if isNoUnit(err) {
		return machine.UnitState{ActiveState: "inactive"}, nil
	}
	if err != nil {
		return machine.UnitState{}, fmt.Errorf("asking systemd about %s: %w", name, err)
	}
	return p.state(), nil
}

func (s *systemd) DaemonReload(ctx context.Context) error {
	return s.call(ctx, func(ctx context.Context, conn *sd.Conn) error { return conn.ReloadContext(ctx) })
}

func (s *systemd) Reload(ctx context.Context, unit string) error {
	return s.runJob(ctx, unit, job{"reload", (*sd.Conn).ReloadUnitContext, "ReloadResult"})
}

func (s *systemd) Restart(ctx context.Context, unit string) error {
	if err := s.resetFailed(ctx, unit); err != nil {
		return err
	}
	return s.runJob(ctx, unit, job{"restart", (*sd.Conn).RestartUnitContext, "Result"})
}

func (s *systemd) Start(ctx context.Context, unit string) error {
	if err := s.resetFailed(ctx, unit); err != nil {
		return err
	}
	return s.runJob(ctx, unit, job{"start", (*sd.Conn).StartUnitContext, "Result"})
}

func (s *systemd) Stop(ctx context.Context, unit string) error {
	return s.stop(ctx, unit, "replace")
}

func (s *systemd) StopAlone(ctx context.Context, unit string) error {
	return s.stop(ctx, unit, "ignore-requirements")
}

func (s *systemd) stop(ctx context.Context, unit, mode string) error {
	inMode := func(conn *sd.Conn, ctx context.Context, unit, _ string, result chan<- string) (int, error) {
		return conn.StopUnitContext(ctx, unit, mode, result)
	}
	if err := ignoreUnloaded(s.runJob(ctx, unit, job{verb: "stop", start: inMode})); err != nil {
		return err
	}
	return s.resetFailed(ctx, unit)
}

func (s *systemd) resetFailed(ctx context.Context, unit string) error {
	return ignoreUnloaded(s.call(ctx, func(ctx context.Context, conn *sd.Conn) error {
		return conn.ResetFailedUnitContext(ctx, unit)
	}))
}

// Reboot goes to systemd itself, as logind does in the end, so no inhibitor can hold it up.
// A second request joins the first.
func (s *systemd) Reboot(ctx context.Context) error {
	return s.call(ctx, func(ctx context.Context, conn *sd.Conn) error {
		_, err := conn.StartUnitContext(ctx, "reboot.target", "replace-irreversibly", nil)
		return err
	})
}

type job struct {
	verb  string
	start func(conn *sd.Conn, ctx context.Context, unit, mode string, result chan<- string) (int, error)
	// outcome is the property of a unit that says how such a job went, if there is one.
	outcome string
}

func (s *systemd) runJob(ctx context.Context, unit string, j job) error {
	var results chan string
	err := s.call(ctx, func(ctx context.Context, conn *sd.Conn) error {
		results = make(chan string, 1)
		_, err := j.start(conn, ctx, unit, "replace", results)
		if err != nil && isLost(conn, err) {
			// If the job is there, only the answer was lost.
			s.drop(conn)
			if state, err := s.Unit(ctx, unit); err == nil && state.HasJob {
				return nil
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s of %s: %w", j.verb, unit, err)
	}
	limit := s.jobLimit(ctx, unit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not finish in %s", limit))
	defer cancel()
	result, err := s.awaitJob(ctx, results, unit, j)
	if err != nil {
		return fmt.Errorf("%s of %s: %w", j.verb, unit, err)
	}
	if result != jobDone {
		return fmt.Errorf("%s of %s ended as %q; see %s", j.verb, unit, result, s.journalCommand(unit))
	}
	return nil
}

// journalCommand shows root the log of a unit.
func (s *systemd) journalCommand(unit string) string {
	if s.uid == nil {
		return "journalctl -u " + unit
	}
	return fmt.Sprintf("journalctl _UID=%d _SYSTEMD_USER_UNIT=%s", *s.uid, unit)
}

// awaitJob returns a job's result. Its signal is lost when D-Bus or systemd
// restarts, so a unit that is twice seen without a job is asked instead.
func (s *systemd) awaitJob(ctx context.Context, results <-chan string, unit string, j job) (string, error) {
	for wasIdle := false; ; {
		select {
		case result := <-results:
			return result, nil
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(jobPollInterval):
		}
		p, err := s.properties(ctx, unit)
		idle := err == nil && !p.state().HasJob
		if idle && wasIdle && len(results) == 0 {
			if outcome := property[string](p, j.outcome); outcome != "" && outcome != "success" && !p.state().Skipped {
				return outcome, nil
			}
			return jobDone, nil
		}
		wasIdle = idle
	}
}

func isDBusError(err error, name string) bool {
	answer, found := errors.AsType[dbus.Error](err)
	return found && answer.Name == name
}

// isNoUnit reports whether systemd was asked about a template, or about what is not a unit's name.
func isNoUnit(err error) bool {
	return isDBusError(err, "org.freedesktop.DBus.Error.InvalidArgs") ||
		isDBusError(err, "org.freedesktop.DBus.Error.UnknownObject")
}

func ignoreUnloaded(err error) error {
	if isDBusError(err, "org.freedesktop.systemd1.NoSuchUnit") {
		return nil
	}
	return err
}
