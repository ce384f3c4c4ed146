package infer

import (
	"cmp"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
)

// isJob reports whether a service, if no boot starts it, runs when a timer, a path or a person asks for it, and ends.
func isJob(unit *unitgraph.Unit) bool {
	switch {
	case !unit.Is(".service"), unit.IsTriggeredBy(".socket"), keepsRunning(unit):
		return false
	case unit.IsTriggeredBy(".timer", ".path"):
		return true
	case unit.IsEnabledByCommand():
		return false
	case unit.IsOneshot():
		return unit.Boot == unitgraph.NotStarted && (!unit.Remains() || len(unit.PulledBy) == 0)
	}
	// Whoever writes a service that is to keep running gives it a way to start, or to start again.
	isDaemon := unit.HasSection("Install") || unit.Value("Service", "Restart") != "" || unit.Quadlet != "" ||
		unit.Value("Service", "Type") != "" || len(unit.PulledBy) > 0 || unit.IsStartedByCommand()
	return unit.Own && unit.Boot == unitgraph.NotStarted && !isDaemon
}

// keepsRunning reports whether a service shows that it is not meant to end, whatever starts it.
func keepsRunning(unit *unitgraph.Unit) bool {
	if unit.IsOneshot() {
		return false
	}
	serves := slices.Contains([]string{"notify", "notify-reload", "forking", "dbus"}, unit.Value("Service", "Type")) ||
		unit.Value("Container", "PublishPort") != "" || unit.Value("Container", "HealthCmd") != ""
	// A timer that elapses once in a boot only delays the start.
	isDelayed := slices.ContainsFunc(unit.TriggeredBy, func(timer *unitgraph.Unit) bool {
		repeats := cmp.Or(
			timer.Value("Timer", "OnCalendar"),
			timer.Value("Timer", "OnUnitActiveSec"),
			timer.Value("Timer", "OnUnitInactiveSec"),
		)
		return timer.Own && timer.Is(".timer") && repeats == ""
	})
	return serves || isDelayed || unit.Value("Service", "Restart") == "always"
}

// canBeStarted reports whether something in the config can start a unit that no boot starts.
func canBeStarted(unit *unitgraph.Unit) bool {
	return !unit.Own || len(unit.PulledBy)+len(unit.TriggeredBy) > 0 || unit.IsStartedByCommand()
}

// isSpent reports whether a unit has had its one run, so that a boot would skip it.
func isSpent(old, next *unitgraph.Unit) bool {
	was := old.Once()
	is := next.Once()
	switch {
	case is.FirstBoot, was.DisablesItself && is.DisablesItself:
		return true
	case is.IsVolatile():
		return false
	}
	return is.Stamp != "" && is.Stamp == was.Stamp || is.Flag != "" && is.Flag == was.Flag
}
