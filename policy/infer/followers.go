package infer

import (
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// followers touches the units that wait for a job, if a boot would give them other results of it than they have.
func (p *planner) followers(old, next *unitgraph.Unit, t touch, v verdict) outcome {
	job := next
	if !exists(old, next) {
		job = old
	}
	if v.notInEffect != "" && !v.action.OnUnit() || !leavesResults(job, t, v) {
		return outcome{}
	}
	var result outcome
	if v.action.OnUnit() && !v.leaves {
		result = p.readersOfOutput(job)
	}
	for _, follower := range followersOf(job) {
		why := cause{what: string(follower.Name) + " follows " + string(job.Name) + ", which has changed", at: job.Origin}
		if v.action == disruption.Start {
			why.what = string(follower.Name) + " follows " + string(job.Name) + ", which is to run"
		} else if t.staleness == inputChanged {
			why.what = string(follower.Name) + " follows " + string(job.Name) + ", whose input has changed"
		}
		// A job that no boot runs is run only by those that pull it in.
		if v.action.OnUnit() || old.Boot != unitgraph.NotStarted || follower.PullsIn(job.Name) {
			result = result.or(p.touch(touch{id: follower.ID, staleness: inputChanged}, why))
		}
	}
	return result
}

// readersOfOutput touches the services that read what a job writes, and has them come after it.
func (p *planner) readersOfOutput(job *unitgraph.Unit) outcome {
	var result outcome
	for _, name := range job.Writes() {
		for _, use := range p.next.Uses(name) {
			if !use.Verb.Interprets() && use.Verb != unitgraph.Mounts {
				continue
			}
			for _, reader := range use.Units {
				// That another job names the path may mean that it writes there too.
				if reader != job && !reader.RunsAtEachStart() {
					why := cause{what: string(reader.Name) + " reads what " + string(job.Name) + " writes", at: job.Origin}
					p.schedule.putAfter(job, reader)
					result = result.or(p.touch(touch{id: reader.ID, staleness: inputChanged}, why))
				}
			}
		}
	}
	return result
}

// leavesResults reports whether a unit prepares something for others, and now does so differently.
func leavesResults(job *unitgraph.Unit, t touch, v verdict) bool {
	if job.Is(".target") {
		// A target only passes on what a job before it has done.
		return job.Own && t.staleness == inputChanged
	}
	if !job.IsOneshot() || job.IsTemplate() {
		return false
	}
	if v.leaves {
		// What it has left on disk stays, also across a reboot.
		return job.Boot == unitgraph.Started && job.Quadlet == "" && job.Once() == unitgraph.Once{}
	}
	return v.action.OnUnit() || t.staleness != current
}

func followersOf(job *unitgraph.Unit) []*unitgraph.Unit {
	followers := dedupe.InOrder(slices.Concat(job.Before, job.Dependents, job.Clients))
	return slices.DeleteFunc(followers, func(unit *unitgraph.Unit) bool {
		// A job comes before these to keep logins and updates away until it is done, not to give them anything.
		logins := []string{"systemd-user-sessions.service", "getty@*", "serial-getty@*", "zincati.service"}
		canFollow := unit.Is(".service") || unit.Own && unit.Is(".target")
		return !canFollow || matchesAny(string(unit.Name), logins)
	})
}
