package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const (
	defaultHistories = 8
	historyLength    = 14
)

// histories is how many seeds are tried. SIMMER_TEST_HISTORIES asks for more.
func histories() int {
	if n, err := strconv.Atoi(os.Getenv("SIMMER_TEST_HISTORIES")); err == nil {
		return n
	}
	return defaultHistories
}

func TestNoNodeGetsMoreThanThePlan(t *testing.T) {
	testbed.SkipInShort(t, "many runs of Simmer")
	t.Parallel()
	for seed := range histories() {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			assert.Empty(t, newTrial(t, testbed.BuildSimmer(t), seed).firstViolation())
		})
	}
}

func TestAPlanThatOverlooksSomethingIsCaught(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct{ file, sound, faulty string }{
		"moves":        {"../../policy/moves.go", "if possible {", "if possible && r.from == nil {"},
		"pending work": {"../../reconciler/plan/base_pending.go", "range status.PendingFrom {", "range status.PendingFrom[:0] {"},
	} {
		t.Run(name, func(t *testing.T) {
			program := testbed.BuildFaultySimmer(t, fault.file, fault.sound, fault.faulty)
			for seed := range defaultHistories {
				if violation := newTrial(t, program, seed).firstViolation(); violation != "" {
					t.Log(violation)
					return
				}
			}
			t.Error("no history showed the fault")
		})
	}
}

// trial plans each commit of a random history as a pull request would, merges it, and runs it on a sandbox.
type trial struct {
	*sandbox
	random *rand.Rand
	model  *fleetModel
	// resume is the command that lifts the pause, if there is one.
	resume []string
	events []string
}

func newTrial(t *testing.T, program string, seed int) *trial {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	s := sandboxOn(t, gitbed.New(t))
	s.Program = program
	for name, labels := range modelNodes() {
		s.Put(name, "node.yaml", "labels: "+labels+"\n")
	}
	s.Git("config", "uploadpack.allowFilter", "true")
	return &trial{sandbox: s, random: random, model: newFleetModel(random, rand.New(rand.NewPCG(uint64(seed), 1)))}
}

// firstViolation returns the history up to the first commit that did more than its plan said; "" if none did.
func (tr *trial) firstViolation() string {
	tr.Commit("Start", tr.model.files())
	tr.run()
	for range historyLength {
		tr.disturb()
		planned := tr.propose()
		tr.WorkGit("push", "--quiet", "origin", "HEAD:refs/heads/main")
		// The next commit may come before the loop has seen this one.
		if tr.random.IntN(6) == 0 {
			tr.record("not run")
			continue
		}
		if tr.resume != nil && tr.random.IntN(3) == 0 {
			tr.command(tr.resume)
			tr.resume = nil
		}
		for node, level := range tr.run() {
			if level.Above(planned) {
				tr.record(fmt.Sprintf("%s got %s", node, level))
				return strings.Join(tr.events, "\n")
			}
		}
	}
	return ""
}

func (tr *trial) record(event string) { tr.events = append(tr.events, event) }

func (tr *trial) command(args []string) {
	tr.Remote(args[0], args[1:]...)
	tr.record(strings.Join(args, " "))
}

// disturb does what happens to a fleet between commits.
func (tr *trial) disturb() {
	node := oneOf(tr.random, slices.Sorted(maps.Keys(modelNodes()))...)
	switch tr.random.IntN(10) {
	case 0, 1, 2:
		if tr.resume == nil && !tr.model.undeclared {
			scope := oneOf(tr.random, nil, []string{"--pool", oneOf(tr.random, tr.model.pools...).name})
			tr.command(append([]string{"pause"}, scope...))
			tr.resume = append([]string{"resume"}, scope...)
		}
	case 3:
		failing := oneOf(tr.random, "", "Restart app.service\n")
		tr.Put(node, "fail", failing)
		tr.record(fmt.Sprintf("%s fails %q", node, failing))
	case 4:
		// No plan can know of drift before the loop has seen it, which takes a commit that loads.
		if tr.model.undeclared {
			return
		}
		tr.Put(node, "root/etc/a.conf", "by hand\n")
		tr.record(node + " drifts")
		tr.run()
	}
}

// propose commits a few edits to a branch, and returns the level of their plan.
func (tr *trial) propose() disruption.Level {
	edits := []string{tr.model.edit()}
	if tr.random.IntN(3) == 0 {
		edits = append(edits, tr.model.edit())
	}
	edits = append(edits, tr.model.editValues()...)
	tr.WorkGit("rm", "-r", "--quiet", ".")
	for name, contents := range tr.model.files() {
		tr.Edit(name, contents)
	}
	tr.WorkGit("add", "--all")
	tr.WorkGit("commit", "--quiet", "--message", "Change")
	tr.WorkGit("push", "--quiet", "--force", "origin", "HEAD:refs/heads/change")

	kind := oneOf(tr.random, checkoutKinds()...)
	dir := tr.checkOut(kind)
	// Without notes a plan takes the nodes to be on the base, so they are left out only when that is so.
	note := tr.Note("main")
	settled := note.State == plan.Succeeded && !slices.ContainsFunc(note.Pools, func(p plan.PoolStatus) bool { return p.Drifted > 0 })
	withNotes := !settled || tr.random.IntN(2) == 0
	if withNotes {
		tr.WorkGit("-C", dir, "fetch", "--quiet", "origin", "refs/notes/simmer/*:refs/notes/simmer/*")
	}

	process := tr.Simmer("plan", dir, "--base", "origin/main", "-o", "json")
	level := disruption.LevelUnchanged
	// A commit that does not load must touch no node.
	if process.Status() == 0 {
		level = driver.ParsePlan(tr.t, process.Stdout.String()).Disruption
	} else {
		require.True(tr.t, tr.model.undeclared, "%s\n%s\n%s", strings.Join(tr.events, "\n"), edits, process.Output())
	}
	tr.record(fmt.Sprintf("%s (%s clone, notes %t): planned %s", strings.Join(edits, "; "), kind.name, withNotes, level))
	return level
}

type checkoutKind struct {
	name  string
	clone []string
	// then are more git commands to run in the clone.
	then [][]string
}

func checkoutKinds() []checkoutKind {
	return []checkoutKind{
		{name: "plain"},
		{name: "detached", then: [][]string{{"checkout", "--quiet", "--detach"}}},
		{name: "uncommitted", then: [][]string{{"reset", "--quiet", "origin/main"}}},
		{name: "autocrlf", clone: []string{"--config", "core.autocrlf=true"}},
		{name: "modeless", clone: []string{"--config", "core.fileMode=false"}},
		{name: "sparse", clone: []string{"--sparse"}},
		{name: "shallow", clone: []string{"--no-single-branch", "--depth", strconv.Itoa(historyLength / 2)}},
	}
}

func (tr *trial) checkOut(kind checkoutKind) string {
	dir := tr.t.TempDir()
	tr.WorkGit(slices.Concat([]string{"clone", "--quiet", "--branch", "change"}, kind.clone, []string{"file://" + tr.URL, dir})...)
	for _, command := range kind.then {
		tr.WorkGit(append([]string{"-C", dir}, command...)...)
	}
	return dir
}

// run runs the loop, and returns what each node went through, by its own log and disk.
func (tr *trial) run() map[string]disruption.Level {
	tr.ForgetActions()
	before := map[string]map[string]string{}
	for node := range modelNodes() {
		before[node] = tr.etc(node)
	}
	process := tr.Start("--once")
	require.Contains(tr.t, []int{0, 1}, process.Status(), process.Output())
	require.NotEmpty(tr.t, tr.Note("main").State, process.Output())

	levels := map[string]disruption.Level{}
	for node := range modelNodes() {
		levels[node] = disruption.LevelUnchanged
		if !maps.Equal(before[node], tr.etc(node)) {
			levels[node] = disruption.LevelNone
		}
		for _, line := range tr.Actions(node) {
			kind, _, _ := strings.Cut(line, " ")
			levels[node] = levels[node].Max(disruption.Action{Type: disruption.ActionType(kind)}.Level())
		}
	}
	tr.record(fmt.Sprint("ran: ", tr.Note("main").State, " ", levels))
	return levels
}

// etc describes the files that configs declare, down to times of change.
func (tr *trial) etc(node string) map[string]string {
	state := map[string]string{}
	entries, err := os.ReadDir(filepath.Join(tr.Dir, node, "root/etc"))
	if err != nil {
		require.ErrorIs(tr.t, err, fs.ErrNotExist)
	}
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(tr.t, err)
		state[entry.Name()] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
	}
	return state
}
