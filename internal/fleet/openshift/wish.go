package openshift

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
)

// wish is what a repository asks of any cluster.
type wish struct {
	repository *policy.Repository
	// configs and pools are by name.
	configs map[string]*machineConfig
	pools   map[string]*poolWish
}

type poolWish struct {
	configs []*machineConfig
	// faults say why the MCO cannot serve the pool as it is declared.
	faults diag.List
}

func newWish(repository *policy.Repository) *wish {
	w := &wish{repository: repository, configs: map[string]*machineConfig{}, pools: map[string]*poolWish{}}
	for _, pool := range repository.Pools {
		w.pools[pool.Name] = wishOf(pool)
	}
	disputed := map[string]bool{}
	for _, pool := range repository.Pools {
		for _, m := range w.pools[pool.Name].configs {
			first := cmp.Or(w.configs[m.Name], m)
			w.configs[m.Name], disputed[m.Name] = first, disputed[m.Name] || first.config.text != m.config.text
		}
	}
	for _, wished := range w.pools {
		for _, m := range wished.configs {
			if disputed[m.Name] {
				wished.faults.Errorf(m.position, "a cluster has one MachineConfig %s, but the vars or filesDir of the pools that share it differ; give each pool a config of its own", m.Name)
			}
		}
	}
	return w
}

func wishOf(pool *policy.Pool) *poolWish {
	manifests, faults := pool.Config.Manifests()
	wished := &poolWish{faults: append(faults, checkFields(pool)...)}
	for _, manifest := range manifests {
		m := &machineConfig{
			ObjectMeta: metav1.ObjectMeta{Name: manifest.Name, Labels: manifest.Labels, Annotations: manifest.Annotations},
			Spec:       manifest.Spec, position: manifest.Position,
		}
		if m.parse(); m.fault == nil {
			m.config, m.fault = firstEncoding(m.config)
		}
		if m.fault != nil {
			wished.faults.Errorf(m.position, "%v", m.fault)
			continue
		}
		wished.configs, wished.faults = append(wished.configs, m), append(wished.faults, checkConfig(m, pool)...)
	}
	return wished
}

func (w *wish) sorted() []*machineConfig { return inMergeOrder(slices.Collect(maps.Values(w.configs))) }

func (p *poolWish) has(name string) bool {
	return slices.ContainsFunc(p.configs, func(m *machineConfig) bool { return m.Name == name })
}
