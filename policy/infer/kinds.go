package infer

import "github.com/simmer-gitops/simmer/internal/load/unitgraph"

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
