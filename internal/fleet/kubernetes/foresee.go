package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

func needsDrain(target *fleet.Target) bool {
	return target.Change != nil && drains(target.Change.Level)
}

func (v *view) isDraining(target *fleet.Target) bool {
	return target.Claim != nil && v.situation(target.Name).claim() != nil
}

// foresee says what each drain meets or would meet, and holds the nodes that are better not cordoned.
func (v *view) foresee(ctx context.Context, targets []fleet.Target) error {
	var concerned []*fleet.Target
	for i := range targets {
		if target := &targets[i]; v.seen.nodes[target.Name] != nil && (needsDrain(target) || v.isDraining(target)) {
			concerned = append(concerned, target)
		}
	}
	if v.workloads.matter.Store(len(concerned) > 0); len(concerned) == 0 {
		return nil
	}
	if err := v.followWorkloads(ctx); err != nil {
		return err
	}
	room := sync.OnceValue(func() capacity { return v.capacity(v.seen) })
	var crowded string
	for _, target := range concerned {
		s := v.situation(target.Name)
		if v.isDraining(target) {
			v.foreseeClaim(s, target)
			continue
		}
		pods := v.workloads.on(target.Name)
		left := v.survey(s.node, withSettings(nodeconfig.Claim{}, target.Pool), pods)
		target.Evictions = left.evictions()
		var blocked *nodeconfig.Blocked
		if s.object != nil {
			blocked = s.object.Spec.Blocked
		}
		if blocked != nil && crowded == "" {
			if p := stranded(blocked, v.workloads.on("")); p != nil {
				crowded = fmt.Sprintf("the drain of %s timed out, and no other starts while the pod %s is Pending; make room for it", target.Name, p)
			}
		}
		switch {
		case target.Hold != "":
		case left.never() != "":
			target.Hold = "it cannot be drained: " + left.never()
		case blocked != nil && v.isFor(blocked, target.Pool) && stillBlocked(s, left, room(), pods):
			target.Hold = fmt.Sprintf("%s; it is tried again when there is room, at %s, or on `simmer retry --pool %s`", blocked.Reason, stamp(blocked.RetryAt), target.Pool.Name)
		}
	}
	for _, target := range slices.DeleteFunc(concerned, func(t *fleet.Target) bool { return t.Hold != "" || t.Claim != nil }) {
		target.Hold = crowded
	}
	return nil
}

func (v *view) foreseeClaim(s situation, target *fleet.Target) {
	claim := s.claim()
	left := v.survey(s.node, claim, v.workloads.on(target.Name))
	switch target.Evictions = left.evictions(); {
	case !claim.Cordoned && !s.retiring():
		target.Claim.Waiting = "its agent is fetching the config"
	case len(left) > 0 && !claim.Drained:
		_, target.Claim.Waiting = left.obstacle(v.refusal(target.Name))
	}
}

// isFor reports whether the drain that timed out was for what the pool still wants, with no request to retry since.
func (v *view) isFor(blocked *nodeconfig.Blocked, pool *policy.Pool) bool {
	return pool.Config.Is(blocked.Config) && (v.goal.Requests == nil || v.goal.Requests[pool.Name].Retry == blocked.Retry)
}

// withSettings returns a claim that drains as the pool says.
func withSettings(claim nodeconfig.Claim, pool *policy.Pool) *nodeconfig.Claim {
	claim.DeleteEmptyDirData, claim.Force, claim.Deadline = pool.Drain.DeleteEmptyDirData, pool.Drain.Force, time.Time{}
	if pool.Drain.Timeout > 0 {
		claim.Deadline = claim.Since.Add(pool.Drain.Timeout)
	}
	return &claim
}
