//go:build linux

package hostos

import (
	"context"
	"fmt"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
)

// defaultEndlessTimeout stands for a timeout of "infinity", which is also the default of a oneshot.
const defaultEndlessTimeout = 30 * time.Minute

// timeout returns one of a unit's timeouts, and whether it is a finite one.
func (s *systemd) timeout(p properties, name string) (limit time.Duration, finite bool) {
	// "infinity" is the largest number, but any this large would overflow a sum of durations.
	const year = 365 * 24 * time.Hour
	microseconds := property[uint64](p, name)
	if microseconds > uint64(year.Microseconds()) {
		return s.endlessTimeout, false
	}
	return time.Duration(microseconds) * time.Microsecond, true
}

// ownStartTimeout is how long systemd lets a unit take to start. It gives each command the whole timeout.
func (s *systemd) ownStartTimeout(p properties) time.Duration {
	name := "TimeoutStartUSec"
	if _, isService := p[name]; !isService {
		name = "TimeoutUSec"
	}
	limit, finite := s.timeout(p, name)
	if !finite {
		return limit
	}
	commands := 0
	for _, list := range []string{"ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost"} {
		commands += len(property[[][]any](p, list))
	}
	return limit * time.Duration(max(commands, 1))
}

func (s *systemd) StartTimeout(ctx context.Context, unit string) (time.Duration, error) {
	var jobs []sd.JobStatus
	if err := s.call(ctx, func(ctx context.Context, conn *sd.Conn) (err error) {
		jobs, err = conn.ListJobsContext(ctx)
		return err
	}); err != nil {
		return 0, fmt.Errorf("asking systemd for its jobs: %w", err)
	}
	hasJob := map[string]bool{}
	for _, job := range jobs {
		hasJob[job.Unit] = true
	}
	return s.chainTimeout(ctx, unit, hasJob, map[string]time.Duration{})
}

// chainTimeout adds to a unit's own timeout the longest chain of jobs that it is ordered after.
func (s *systemd) chainTimeout(
	ctx context.Context, unit string, hasJob map[string]bool, known map[string]time.Duration,
) (time.Duration, error) {
	if limit, found := known[unit]; found {
		return limit, nil
	}
	// This ends a cycle.
	known[unit] = 0
	p, err := s.properties(ctx, unit)
	if err != nil {
		return 0, fmt.Errorf("asking systemd about %s: %w", unit, err)
	}
	var longest time.Duration
	for _, earlier := range property[[]string](p, "After") {
		if !hasJob[earlier] {
			continue
		}
		limit, err := s.chainTimeout(ctx, earlier, hasJob, known)
		if err != nil {
			return 0, err
		}
		longest = max(longest, limit)
	}
	known[unit] = longest + s.ownStartTimeout(p)
	return known[unit], nil
}

// jobLimit is how long a job that has just been queued may take. It outlasts systemd's own timeouts, whose failure
// says more.
func (s *systemd) jobLimit(ctx context.Context, unit string) time.Duration {
	// If systemd does not answer, as while the bus restarts, the job has the usual time.
	start, _ := s.StartTimeout(ctx, unit)
	p, _ := s.properties(ctx, unit)
	stop, _ := s.timeout(p, "TimeoutStopUSec")
	own := start
	if p.state().ActiveState == "deactivating" {
		own += stop
	}
	return max(s.jobTimeout, own+own/10)
}
