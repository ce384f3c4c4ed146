package reconciler

import (
	"context"
	"log/slog"
	"strings"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

// story logs what is new at each step, so that an idle loop is silent.
type story struct {
	log      *slog.Logger
	commit   sources.Commit
	status   plan.Status
	warned   map[string]bool
	nodes    map[string]plan.NodeStatus
	troubled bool
	// tellsStates is off where the caller gets the last state as its result.
	tellsStates bool
}

// trouble logs an error once for each look at the remote, however often the fleet moves meanwhile, and then its end.
func (s *story) trouble(err error, looked bool) {
	switch {
	case err != nil && (looked || !s.troubled):
		s.log.Error("the loop cannot go on for now, and will try again", "error", err)
	case err == nil && s.troubled:
		s.log.Info("the loop has recovered")
	}
	s.troubled = err != nil
}

// reach notes that the loop is at a commit.
func (s *story) reach(commit sources.Commit) {
	if commit != s.commit {
		s.commit, s.status, s.warned = commit, plan.Status{}, map[string]bool{}
	}
}

func (s *story) warn(commit sources.Commit, warnings []string) {
	s.reach(commit)
	for _, warning := range warnings {
		if !s.warned[warning] {
			s.warned[warning] = true
			s.log.Warn(warning)
		}
	}
}

func (s *story) planned(at sources.Commit, p *plan.Plan) {
	s.log.Info("plan committed: "+p.Summary(), "commit", s.commit.Short(), "plan", at.Short())
}

func (s *story) started(assignment fleet.Assignment) {
	target := assignment.Target
	if target.Claim != nil && target.Members != nil {
		// A whole pool takes many steps, which its fleet tells of.
		return
	}
	if target.Change.Level == disruption.LevelUnchanged {
		s.log.Info("recording its config, with no action", "node", target.Name)
		return
	}
	if target.Claim != nil {
		s.log.Info("drained", "node", target.Name)
		return
	}
	if target.TriesAgain() {
		s.log.Warn("trying once more, after a first failure: "+target.Failure.Cause, "node", target.Name)
	}
	var actions []string
	for _, action := range target.Change.Actions {
		actions = append(actions, action.String())
	}
	s.log.Info("starting: "+strings.Join(actions, ", "), "node", target.Name)
}

func (s *story) tell(commit sources.Commit, progress plan.Progress, status plan.Status) {
	nodes := map[string]plan.NodeStatus{}
	for _, node := range progress.Nodes() {
		nodes[node.Node] = node
		switch last := s.nodes[node.Node]; {
		case last.State == node.State && last.Reason == node.Reason:
		case node.State == plan.NodeFailed:
			s.log.Error("failed: "+node.Reason, "node", node.Node)
		case node.State == plan.NodeHeld, node.State == plan.NodeDrifted:
			s.log.Warn(strings.ToLower(string(node.State))+": "+node.Reason, "node", node.Node)
		case node.State == plan.NodeUpdating:
			s.log.Debug(node.Reason, "node", node.Node)
		case node.State == plan.NodeUpdated && last.State == plan.NodeUpdating:
			s.log.Info("updated", "node", node.Node, "config", node.Config)
		}
	}
	s.nodes = nodes
	s.state(commit, status)
}

func (s *story) state(commit sources.Commit, status plan.Status) {
	s.reach(commit)
	last := s.status
	if s.status = status; status.State == plan.Progressing || status.State == last.State && status.Reason == last.Reason {
		return
	}
	level := slog.LevelInfo
	if status.State == plan.Failed {
		level = slog.LevelError
	}
	if s.tellsStates {
		s.log.Log(context.Background(), level, string(status.State)+": "+status.Reason, "commit", commit.Short())
	}
	for _, fault := range status.Errors[min(1, len(status.Errors)):] {
		s.log.Error(fault)
	}
}
