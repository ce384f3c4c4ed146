package unitgraph

import (
	"cmp"
	"slices"
)

// IsJob reports whether a service, if no boot starts it, runs when a timer, a path or a person asks for it, and ends.
func (u *Unit) IsJob() bool {
	switch {
	case !u.Is(".service"), u.IsTriggeredBy(".socket"), u.KeepsRunning():
		return false
	case u.IsTriggeredBy(".timer", ".path"):
		return true
	case u.IsEnabledByCommand():
		return false
	case u.IsOneshot():
		return u.Boot == NotStarted && (!u.Remains() || len(u.PulledBy) == 0)
	}
	// Whoever writes a service that is to keep running gives it a way to start, or to start again.
	isDaemon := u.HasSection("Install") || u.Value("Service", "Restart") != "" || u.Quadlet != "" ||
		u.Value("Service", "Type") != "" || len(u.PulledBy) > 0 || u.IsStartedByCommand()
	return u.Own && u.Boot == NotStarted && !isDaemon
}

// KeepsRunning reports whether a service shows that it is not meant to end, whatever starts it.
func (u *Unit) KeepsRunning() bool {
	if u.IsOneshot() {
		return false
	}
	serves := slices.Contains([]string{"notify", "notify-reload", "forking", "dbus"}, u.Value("Service", "Type")) ||
		u.Value("Container", "PublishPort") != "" || u.Value("Container", "HealthCmd") != ""
	// A timer that elapses once in a boot only delays the start.
	isDelayed := slices.ContainsFunc(u.TriggeredBy, func(timer *Unit) bool {
		repeats := cmp.Or(
			timer.Value("Timer", "OnCalendar"),
			timer.Value("Timer", "OnUnitActiveSec"),
			timer.Value("Timer", "OnUnitInactiveSec"),
		)
		return timer.Own && timer.Is(".timer") && repeats == ""
	})
	return serves || isDelayed || u.Value("Service", "Restart") == "always"
}
