package clusterapi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// CheckPools refuses the fields that Cluster API cannot honour.
func CheckPools(repository *policy.Repository) error {
	if repository == nil {
		return nil
	}
	var faults []error
	namedBy := map[string]string{}
	for _, pool := range repository.Pools {
		at := pool.Replace.Position.FileLine()
		name := pool.Replace.MachineDeployment
		if pool.Replace.UnhealthyAfter > 0 {
			faults = append(faults, fmt.Errorf("%s: replace.unhealthyAfter does not go with --provider clusterapi; "+
				"remove it, and give the MachineDeployment a MachineHealthCheck", at))
		}
		if pool.Budget != nil && name != "" {
			faults = append(faults, refuseBudget(pool))
		}
		if other := namedBy[name]; other != "" && name != "" {
			faults = append(faults, fmt.Errorf("%s: the pools %s and %s both name the MachineDeployment %s, "+
				"whose machines all get one config; give each its own", at, other, pool.Name, name))
		}
		namedBy[name] = pool.Name
	}
	if len(faults) == 0 {
		return nil
	}
	return fleet.CommitError{Err: errors.Join(faults...)}
}

func refuseBudget(pool *policy.Pool) error {
	at, declared := pool.Declares("budget")
	if !declared {
		at = pool.Position
	}
	return fmt.Errorf("%s: `budget` does not go with replace.machineDeployment, as Cluster API counts each pool "+
		"by itself; take the pool %s out of the budget %s, and order the pools with `after`",
		at.FileLine(), pool.Name, pool.Budget.Name)
}

// whyRefused says why Cluster API cannot replace the pool's nodes, or returns "".
func (s *deploymentState) whyRefused() string {
	_, topology := s.deployment.Labels[topologyLabel]
	join := s.joinData()
	isKubeadm := join.ConfigRef.Kind == kubeadmKind && join.ConfigRef.APIGroup == kubeadmTemplateResource.Group
	switch {
	case topology:
		return fmt.Sprintf("the %s is managed by a ClusterClass, "+
			"which would undo a change to its template; name one that is not", s.title())
	case !join.isSecret() && !isKubeadm:
		return fmt.Sprintf("the %s boots from %s, to which Simmer cannot add a config; "+
			"use a %s or dataSecretName", s.title(), join, kubeadmKind)
	}
	for _, entry := range s.pool.Config.Entries {
		if slices.Contains(entry.Placeholders(), "node.name") {
			return entry.Origin().FileLine() + ": " + noNodeName
		}
	}
	for _, m := range s.activeMachines() {
		outsidePool := m.node == nil && m.nodeName() != ""
		if m.outdated && outsidePool && m.data == nil && m.Status.Conditions.isTrue("NodeReady") {
			return fmt.Sprintf("the %s would also replace %s, which is not in the pool; "+
				"make the pool select all of its Nodes", s.title(), m.nodeName())
		}
	}
	return ""
}

const noNodeName = "${node.name} has no value for a new machine, as Cluster API gives all the same bootstrap data; " +
	"take it out of the config"
