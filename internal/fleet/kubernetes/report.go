package kubernetes

import (
	"context"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// assess fills in a target from its agent's status. It reports false if that
// is not enough to plan by, until the agent has compared with the pool's config.
func (v *view) assess(ctx context.Context, s nodeState, target *fleet.Target, work *node.Work) (bool, error) {
	target.Work = work
	if !s.reported() {
		return false, nil
	}
	status := &s.nodeConfig.Status
	report, err := v.report(ctx, s.nodeConfig)
	if err != nil {
		return false, err
	}
	report.Work = work
	if status.Stuck != "" {
		target.Stuck = fleet.Reason{Kind: fleet.Degraded, Message: status.Stuck}
	}
	if status.Current != nil {
		target.Config = status.Current.ID
	}
	switch {
	case status.Stuck != "" && work == nil:
		return true, nil
	case report.Current != nil || work != nil || target.Pool == nil:
		v.assessor.Assess(target, report)
		if s.endedAssignment() != nil && status.Work == nil {
			// A failure halts the pool at once, and not only when the slot is free.
			idle := *target
			idle.Work = nil
			target.Halts = v.assessor.Halts(&idle, report.Requests)
		}
		return true, nil
	}
	v.assessor.AssessOSFailure(target, report)
	compared, err := v.isConfig(ctx, status.Compared, target.Desired)
	switch {
	case err != nil || !compared:
		// A failure counts even so.
		target.Failure = report.Failure
		target.Halts = v.assessor.Halts(target, report.Requests)
		return false, err
	case status.Current == nil:
		v.assessor.Assess(target, report)
	default:
		v.assessor.AssessChanges(target, report, changesOf(status.Changes, target.Desired))
	}
	return true, nil
}

// report converts the agent's status. It leaves Work out, and Current too if no Secret holds that config.
func (v *view) report(ctx context.Context, nodeConfig *nodeconfig.NodeConfig) (report node.Report, err error) {
	status := &nodeConfig.Status
	report.Requests = status.Requests
	report.OS = status.OS
	report.Birth = status.Birth.Parse()
	report.Group = nodeConfig.VerifiedGroup()
	report.UpdateLockedSince = status.UpdateLockedSince
	for _, difference := range status.Differences {
		report.Differences = append(report.Differences, difference.Parse())
	}
	if status.Failure != nil {
		report.Failure = new(*status.Failure)
		report.Failure.Revision, err = v.revision(ctx, nodeconfig.Ref(status.Failure.Revision))
		if err != nil {
			return report, err
		}
	}
	switch {
	case status.Current == nil:
	case v.goal.Repository == nil && v.goal.WithoutSecrets:
		// No more is needed, and whoever looks may have no right to read Secrets.
		report.Current = &render.Config{ID: status.Current.ID}
	default:
		report.Current, err = v.configs.get(ctx, status.Current.Ref)
	}
	return report, err
}

// revision returns "" if it is not known, or not needed.
func (v *view) revision(ctx context.Context, ref nodeconfig.Ref) (string, error) {
	if v.goal.Repository == nil {
		return "", nil
	}
	config, err := v.configs.get(ctx, ref)
	if config == nil {
		return "", err
	}
	return config.Revision(), nil
}

type comparison struct {
	ref    nodeconfig.Ref
	config *render.Config
}

// isConfig reports whether a Ref names a config. It compares their contents, since a command that
// only looks has neither the key nor the values of secrets, which it would need to work out the Ref.
func (v *view) isConfig(ctx context.Context, ref nodeconfig.Ref, config *render.Config) (bool, error) {
	key := comparison{ref, config}
	if equal, known := v.equal[key]; known {
		return equal, nil
	}
	stored, err := v.configs.get(ctx, ref)
	if err != nil {
		return false, err
	}
	v.equal[key] = stored != nil && stored.ID == config.ID && len(render.Diff(stored, config)) == 0
	return v.equal[key], nil
}

// changesOf gives the changes that an agent reports as much of their entries as is known.
func changesOf(reported []nodeconfig.Change, desired *render.Config) []render.Change {
	var changes []render.Change
	for _, change := range reported {
		switch entry := desired.Lookup(change.Key); {
		case entry != nil && change.Op != render.Removed:
			isLost := change.Op == render.Modified
			changes = append(changes, render.Change{Key: change.Key, Op: change.Op, New: entry, OldIsLost: isLost})
		case entry == nil && change.Op == render.Removed && !desired.LeavesAlone(change.Key):
			standIn := render.EntryWithKey(change.Key)
			changes = append(changes, render.Change{Key: change.Key, Op: change.Op, Old: standIn, OldIsLost: true})
		}
	}
	return changes
}
