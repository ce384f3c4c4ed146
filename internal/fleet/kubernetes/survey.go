package kubernetes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// drainRules say which pods must leave a node, as `kubectl drain --ignore-daemonsets` would.
type drainRules struct {
	// namespace is the controller's.
	namespace                 string
	deleteEmptyDirData, force bool
	// since is when the drain began; zero if it has not.
	since, now time.Time
	nodeReady  bool
	yields     *yields
}

// stays reports whether a drain leaves the pod where it is.
func (r drainRules) stays(p *pod) bool {
	own := p.Namespace == r.namespace && p.Labels[appLabel] == appName
	// Such a pod could come back as often as it was evicted.
	returned := p.ignoresCordon && !r.since.IsZero() && !p.CreationTimestamp.Time.Before(r.since.Truncate(time.Second))
	// No kubelet is there to confirm that it has stopped.
	abandoned := !r.nodeReady && p.DeletionTimestamp != nil && r.now.After(p.DeletionTimestamp.Time)
	return p.bound || own || returned || abandoned
}

// leaver is a pod that must leave.
type leaver struct {
	*pod
	// budgets are those that cover it and have a say.
	budgets []*budget
	// forbidden says why the pool does not let it be evicted.
	forbidden string
	// yielded is set if its one budget has just let another pod go.
	yielded bool
}

// survey is the pods that must leave a node, by name.
type survey []leaver

func (r drainRules) survey(pods []*pod, budgetsIn func(namespace string) []*budget) (s survey) {
	for _, p := range pods {
		if r.stays(p) {
			continue
		}
		l := leaver{pod: p}
		going := p.finished || p.DeletionTimestamp != nil
		switch {
		case going:
		case p.workload == "" && !r.force:
			l.forbidden = fmt.Sprintf("the pod %s has no controller to replace it; move it, or set `drain: {force: true}` in the Pool", p)
		case p.emptyDir && !r.deleteEmptyDirData:
			l.forbidden = fmt.Sprintf("the pod %s has emptyDir data; move it, or set `drain: {deleteEmptyDirData: true}` in the Pool", p)
		}
		for _, b := range budgetsIn(p.Namespace) {
			if !going && !p.pending && b.selector.Matches(labels.Set(p.Labels)) {
				l.budgets = append(l.budgets, b)
			}
		}
		slices.SortFunc(l.budgets, func(a, b *budget) int { return cmp.Compare(a.Name, b.Name) })
		l.yielded = len(l.budgets) == 1 && r.yields.recent(l.budgets[0], r.now)
		s = append(s, l)
	}
	slices.SortFunc(s, func(a, b leaver) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return s
}

func (o *Observer) survey(n *clusterNode, claim *nodeconfig.Claim, pods []*pod) survey {
	rules := drainRules{o.options.Namespace, claim.DeleteEmptyDirData, claim.Force, claim.Since, time.Now(), n.ready, &o.workloads.yields}
	return rules.survey(pods, o.workloads.budgetsIn)
}

// never says why no waiting would get the pod evicted, or returns "".
func (l leaver) never() string {
	switch {
	case l.forbidden != "" || len(l.budgets) == 0:
		return l.forbidden
	case len(l.budgets) > 1:
		return fmt.Sprintf("the pod %s is under both the PodDisruptionBudgets %s and %s, so Kubernetes will not evict it; keep one", l, l.budgets[0], l.budgets[1])
	}
	if b := l.budgets[0]; l.ready && !l.yielded && b.allowed <= 0 && b.expected > 0 && b.desired >= b.expected {
		return fmt.Sprintf("the PodDisruptionBudget %s can never let the pod %s go, since it wants %d of %d to stay; add a replica, or loosen the budget", b, l, b.desired, b.expected)
	}
	return ""
}

// refusedBy returns the budget that does not let the pod go for now, if there is one.
func (l leaver) refusedBy() *budget {
	if len(l.budgets) == 1 && l.budgets[0].allowed <= 0 {
		return l.budgets[0]
	}
	return nil
}

// never says why the node cannot be emptied, or returns "".
func (s survey) never() string {
	for _, l := range s {
		if reason := l.never(); reason != "" {
			return reason
		}
	}
	return ""
}

func (s survey) evictions() fleet.Evictions {
	var evictions fleet.Evictions
	for _, l := range s {
		if !l.finished && l.DeletionTimestamp == nil {
			evictions.Pods++
		}
		if b := l.refusedBy(); b != nil && l.ready && !slices.Contains(evictions.Blockers, b.String()) {
			evictions.Blockers = append(evictions.Blockers, b.String())
		}
	}
	return evictions
}

func (s survey) workloads() []types.UID {
	var workloads []types.UID
	for _, l := range s {
		if l.workload != "" && !l.finished {
			workloads = append(workloads, l.workload)
		}
	}
	slices.Sort(workloads)
	return slices.Compact(workloads)
}

// obstacle returns the pod that is most in the way, of a survey that is not empty,
// and says how. refusal is why an eviction failed, if one did.
func (s survey) obstacle(refusal string) (leaver, string) {
	var more string
	if len(s) > 1 {
		more = fmt.Sprintf(" (%d pods are left)", len(s))
	}
	for _, l := range s {
		if l.forbidden != "" || len(l.budgets) > 1 {
			return l, l.never() + more
		}
		if b := l.refusedBy(); b != nil {
			return l, fmt.Sprintf("the PodDisruptionBudget %s does not let the pod %s go%s", b, l, more)
		}
	}
	if i := slices.IndexFunc(s, func(l leaver) bool { return l.DeletionTimestamp == nil }); i >= 0 {
		return s[i], cmp.Or(refusal, fmt.Sprintf("the pod %s is yet to be evicted", s[i])) + more
	}
	return s[0], fmt.Sprintf("the pod %s has not stopped yet%s", s[0], more)
}
