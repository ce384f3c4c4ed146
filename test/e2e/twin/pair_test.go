//go:build linux

package twin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/nspawn"
)

// rebootPool has a machine take each change by a reboot.
var rebootPool = pool("withoutRule: Reboot")

// pair is a machine that takes changes live, and its twin, which takes them by a reboot.
type pair struct {
	t          *testing.T
	live, twin *machine
	// instances are those of the config that both are on, and the snapshots show them on it.
	instances                  []instance
	liveSnapshot, twinSnapshot snapshot
	// users holds each account that a config has had.
	users map[string]int
}

// startPair boots two machines on the same config.
func startPair(t *testing.T, instances []instance) *pair {
	registry := nspawn.NewRegistry(t)
	c := assemble(instances)
	p := &pair{t: t, live: startMachine(t, registry), twin: startMachine(t, registry), instances: instances, users: c.users}
	p.live.publishImages()
	liveCommit := p.live.push(c, rebootPool)
	twinCommit := p.twin.push(c, rebootPool)
	p.live.requireOutcome(liveCommit, plan.Succeeded)
	p.twin.requireOutcome(twinCommit, plan.Succeeded)
	p.live.awaitRest(p.users)
	p.twin.awaitRest(p.users)
	p.liveSnapshot = p.live.snapshot(c, p.users)
	p.twinSnapshot = p.twin.snapshot(c, p.users)
	return p
}

// failure is what makes a commit fail on the live machine. Its value is a part of the cause that the note must give.
type failure string

const (
	noFailure failure = ""
	byService failure = "Start wrong"
	byCheck   failure = "check 1 (false) failed"
)

// commit is one change of a pair.
type commit struct {
	instances []instance
	// failure is added for the live machine. The twin then does not get the commit, and reboots on the old config.
	failure failure
	// rules are given to the live machine, to show that the oracle can fail.
	rules      string
	mustReboot bool
}

// assertEqualToReboot makes a commit, and fails the test if the oracle finds anything.
func (p *pair) assertEqualToReboot(c commit) {
	p.t.Helper()
	edits := describeEdits(p.instances, c.instances)
	started := time.Now()
	o := p.take(c)
	p.t.Logf("%s, %s:\n%s", o.note.State, time.Since(started).Round(time.Millisecond), edits)
	found := judge(o)
	if !strings.Contains(o.note.Reason, string(c.failure)) || strings.Contains(o.note.Reason, "on the way back") {
		found.add("the commit has failed in another way than by %q", c.failure)
	}
	if len(found) > 0 {
		p.t.Errorf("the oracle finds:\n%s\n\n%s", strings.Join(found, "\n"), p.live.account(o.note))
		// A reboot keeps the same findings from coming up with each later commit.
		p.live.Reboot()
		p.live.awaitRest(p.users)
		p.liveSnapshot = p.live.snapshot(assemble(p.instances), p.users)
	}
}

// take has both machines take a commit.
func (p *pair) take(c commit) outcome {
	p.t.Helper()
	old := assemble(p.instances)
	attempted, livePool := c.forLiveMachine()
	maps.Copy(p.users, attempted.users)
	o := outcome{
		from:       old.model,
		to:         attempted.model,
		users:      p.users,
		rolledBack: c.failure != noFailure,
		mustReboot: c.mustReboot,
		liveBefore: p.liveSnapshot,
		twinBefore: p.twinSnapshot,
	}

	started := time.Now()
	liveCommit := p.live.push(attempted, livePool+c.rules)
	final, state := attempted, plan.Succeeded
	if o.rolledBack {
		final, state = old, plan.Failed
	} else {
		p.instances = c.instances
		p.twin.requireOutcome(p.twin.push(attempted, rebootPool), plan.Succeeded)
	}
	if p.twin.Boots() == o.twinBefore.boot {
		p.twin.Reboot()
	}
	p.twin.awaitRest(p.users)
	p.twinSnapshot = p.twin.snapshot(final, p.users)

	o.note = p.live.requireOutcome(liveCommit, state)
	o.plan = p.live.planOf(o.note)
	p.live.awaitRest(p.users)
	o.moves = p.live.movesSince(started, p.users)
	p.liveSnapshot = p.live.snapshot(final, p.users)

	o.live, o.twin = p.liveSnapshot, p.twinSnapshot
	return o
}

// forLiveMachine returns the config and the Pool of the commit, with its failure.
func (c commit) forLiveMachine() (*config, string) {
	switch c.failure {
	case byService:
		return assemble(slices.Concat(c.instances, []instance{{part: failingService}})), pool()
	case byCheck:
		// Simmer does not try a failed config again, so this one must differ from that of the next commit.
		distinct := slices.Concat(c.instances, []instance{{part: onDemand}})
		return assemble(distinct), pool(`checks: [{command: ["false"], timeout: 100ms}]`)
	default:
		return assemble(c.instances), pool()
	}
}

// describeEdits has a line for each instance that differs.
func describeEdits(from, to []instance) string {
	var text strings.Builder
	for index, after := range to {
		var edits, kept []string
		for _, setting := range slices.Sorted(maps.Keys(after.choices)) {
			before := from[index].get(setting)
			if before != after.get(setting) {
				edits = append(edits, fmt.Sprintf("%s %s -> %s", setting, before, after.get(setting)))
			} else if before != after.choices[setting][0] {
				kept = append(kept, setting+"="+before)
			}
		}
		if len(edits) > 0 {
			name := unitOf(after.user, fmt.Sprint(after.name, index))
			fmt.Fprintf(&text, "%s %v: %s\n", name, kept, strings.Join(edits, ", "))
		}
	}
	return text.String()
}
