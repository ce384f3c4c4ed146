package reconciler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/credentials/secrets"
	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/overview"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/sources"
	"github.com/simmer-gitops/simmer/sources/requests"
)

// view is what one look at the remote found.
type view struct {
	// err is set if the remote could not be read. Nothing else is then.
	err    error
	branch string
	commit sources.Commit
	// faults are those of the commit. With an error among them the goal has no repository.
	faults diag.List
	goal   fleet.Goal
	gates  rollout.Gates
}

// goals turns the remote into views. It loads a commit again only when that could give another result.
type goals struct {
	Options
	nodes fleet.Observer
	// pinning is set for the loop, which needs every secret and every download's digest.
	pinning bool
	// followed is the default branch, as it was last found.
	followed string
	// known are the pools that this reconciler has had. Its notes keep them across restarts.
	known    policy.KnownPools
	recalled bool
	last     loaded
}

// loaded is a commit as policy read it.
type loaded struct {
	commit     sources.Commit
	repository *policy.Repository
	faults     diag.List
	// secrets are the values that were read; nil for one that could not be.
	secrets map[string][]byte
	// doubtful is set if the network or the trusted keys may be to blame for the faults.
	doubtful bool
}

// head is the view's commit as a plan made at that time sees it.
func (v view) head(now time.Time) plan.Head {
	v.gates.Now = now
	return plan.Head{Commit: string(v.commit), Repository: v.goal.Repository, Warnings: v.faults, Gates: v.gates}
}

// and joins the view's error with the fleet's. A host reads its roster from the same remote, and can have the same to say.
func (v view) and(err error) error {
	if v.err != nil && err != nil && strings.Contains(err.Error(), v.err.Error()) {
		return v.err
	}
	return errors.Join(v.err, err)
}

func (g *goals) look(ctx context.Context) view {
	refs, err := g.Source.Look(ctx)
	if err != nil {
		return view{err: err}
	}
	branch, err := g.branch(ctx, refs)
	if err != nil {
		return view{err: err}
	}
	if err := g.recall(ctx); err != nil {
		return view{err: err}
	}
	if head, found := refs.Branch(branch); !found || head != g.last.commit || g.last.doubtful || g.secretsChanged() || g.verify(ctx, head) != nil {
		last, err := g.load(ctx, branch)
		if err != nil {
			return view{err: err}
		}
		g.last = last
		g.known = g.known.With(last.repository)
	}
	pauses, err := g.Source.Pauses(ctx, g.PausedBranch)
	if err != nil {
		return view{err: err}
	}
	counters, err := requests.Read(ctx, g.Source)
	if errors.Is(err, requests.ErrUnreadable) {
		faults := slices.Clone(g.last.faults)
		faults.Errorf(diag.Position{}, "%v", err)
		return view{branch: branch, commit: g.last.commit, faults: faults, gates: rollout.Gates{Known: g.known}}
	} else if err != nil {
		return view{err: err}
	}
	gates := rollout.Gates{Paused: map[string]string{}, RequireApproval: g.RequireApproval, Known: g.known}
	for _, pause := range pauses {
		gates.Paused[pause.Pool] = plan.PauseOf(pause).String()
	}
	goal := fleet.Goal{Repository: g.last.repository, Requests: counters.ForNodes(), Cycles: counters.Cycles(), Adopt: g.Adopt}
	goal.WithoutSecrets = !g.readsSecrets()
	return view{branch: branch, commit: g.last.commit, faults: g.last.faults, goal: goal, gates: gates}
}

// recall reads, once, which pools the reconciler had before this process.
func (g *goals) recall(ctx context.Context) error {
	if g.recalled {
		return nil
	}
	last, err := g.lastNote(ctx)
	if err != nil {
		return err
	}
	g.known = last.KnownPools
	g.recalled = true
	return nil
}

// lastNote is the reconciler's latest note. One that cannot be read counts as empty.
func (g *goals) lastNote(ctx context.Context) (plan.Status, error) {
	notes, err := g.Source.Notes(ctx, g.Name)
	if err != nil {
		return plan.Status{}, err
	}
	last, _ := overview.Status(notes, notes.Latest)
	return last, nil
}

// branch is the watched branch. A default that moves to another branch is not
// followed while the one in the last note exists: nobody pushed that to the nodes.
func (g *goals) branch(ctx context.Context, refs sources.Refs) (string, error) {
	if g.Branch != "" {
		return g.Branch, nil
	}
	branch := refs.DefaultBranch()
	if branch == g.followed {
		return branch, nil
	}
	if g.followed == "" {
		last, err := g.lastNote(ctx)
		if err != nil {
			return "", err
		}
		g.followed = last.Branch
	}
	if _, exists := refs.Branch(g.followed); exists && g.followed != branch {
		return "", fmt.Errorf("the remote's default branch is %s, and %s was followed until now; say which with --branch", branch, g.followed)
	}
	g.followed = branch
	return branch, nil
}

func (g *goals) readsSecrets() bool { return g.pinning || g.SecretsDir != "" }

func (g *goals) secretsChanged() bool {
	for name, known := range g.last.secrets {
		if value, _ := secrets.Dir(g.SecretsDir).Read(name); !bytes.Equal(value, known) {
			return true
		}
	}
	return false
}

// verify reads the trusted keys again, so it can refuse a commit that passed before.
func (g *goals) verify(ctx context.Context, commit sources.Commit) error {
	if g.VerifyKeys == "" || commit == "" {
		return nil
	}
	return g.Source.Verify(ctx, g.Name, commit, g.VerifyKeys)
}

func (g *goals) load(ctx context.Context, branch string) (loaded, error) {
	snapshot, err := g.Source.Snapshot(ctx, branch, g.Path)
	result := loaded{commit: snapshot.Commit, secrets: map[string][]byte{}}
	if refusal := g.verify(ctx, snapshot.Commit); errors.Is(refusal, sources.ErrUntrusted) {
		err, result.doubtful = refusal, true
	} else if refusal != nil {
		return result, refusal
	}
	if err != nil && snapshot.Commit != "" {
		result.faults.Errorf(diag.Position{}, "%v", err)
		return result, nil
	} else if err != nil {
		return result, err
	}
	if snapshot.RewrittenFrom != "" {
		g.Log.Warn("the branch was force-pushed; following its new head", "branch", branch, "was", snapshot.RewrittenFrom.Short(), "now", snapshot.Commit.Short())
	}

	var fetchFailed atomic.Bool
	options := policy.Options{Fetch: func(ctx context.Context, remote *render.Remote, network render.Network, limit int64) ([]byte, error) {
		data, err := download.Bytes(ctx, remote, network, limit)
		fetchFailed.CompareAndSwap(false, err != nil)
		return data, err
	}}
	if g.readsSecrets() {
		options.Secret = func(name string) (value []byte, err error) {
			result.secrets[name], err = secrets.Dir(g.SecretsDir).Read(name)
			return result.secrets[name], err
		}
	}
	result.repository, result.faults = policy.Load(ctx, snapshot.Tree, options)
	result.doubtful = fetchFailed.Load()
	if result.repository != nil {
		err = g.pin(ctx, &result)
	}
	if result.faults.HasErrors() {
		result.repository = nil
	}
	return result, errors.Join(err, ctx.Err())
}
