package openshift

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// configWrite creates, updates or deletes a MachineConfig. live is nil for a creation, and wanted for a deletion.
type configWrite struct {
	live, wanted *machineConfig
	// pools are those that select either.
	pools []*machineConfigPool
	// needsRender is set if the MCO has to render again; otherwise only labels and annotations change.
	needsRender bool
	// manager is whoever else keeps the object, and unowned is set if nobody does.
	manager string
	unowned bool
}

func (w configWrite) name() string { return cmp.Or(w.wanted, w.live).Name }

// pendingWrites lists what is left to write, with what is to be deleted last.
func pendingWrites(cluster clusterSnapshot, desired *desiredState, wanted []*machineConfig, self owner) []configWrite {
	var writes []configWrite
	for _, m := range wanted {
		w := newConfigWrite(cluster, cluster.configs[m.Name], m, self)
		if w.needsRender || w.manager == "" && w.relabels(self) {
			writes = append(writes, w)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cluster.configs)) {
		live := cluster.configs[name]
		if desired.configs[name] != nil || !self.is(live.Annotations[ownerAnnotation]) {
			continue
		}
		// A MachineConfig that somebody else has taken over is not deleted.
		if w := newConfigWrite(cluster, live, nil, self); w.manager == "" {
			writes = append(writes, w)
		}
	}
	return writes
}

func newConfigWrite(cluster clusterSnapshot, live, wanted *machineConfig, self owner) configWrite {
	w := configWrite{live: live, wanted: wanted, needsRender: !rendersTheSame(live, wanted)}
	for _, pool := range cluster.pools {
		selectsLive := pool.selects(live)
		selectsWanted := pool.selects(wanted)
		if selectsLive || selectsWanted {
			w.pools = append(w.pools, pool)
		}
		if selectsLive != selectsWanted {
			w.needsRender = true
		}
	}
	if live != nil {
		w.manager = managerOf(live, wanted, self)
		w.unowned = w.manager == "" && live.Annotations[ownerAnnotation] == ""
	}
	return w
}

// rendersTheSame reports whether both exist, with the same spec and the same role, which decides the merge order.
func rendersTheSame(live, wanted *machineConfig) bool {
	if live == nil || wanted == nil || live.config == nil {
		return false
	}
	return live.config.text == wanted.config.text && live.Labels[render.RoleLabel] == wanted.Labels[render.RoleLabel]
}

func (w configWrite) relabels(self owner) bool {
	object := w.object(self)
	return !maps.Equal(object.Labels, w.live.Labels) || !maps.Equal(object.Annotations, w.live.Annotations)
}

// object is the MachineConfig to send. It keeps the annotations that others have put on the live one.
func (w configWrite) object(self owner) *machineConfig {
	object := &machineConfig{}
	object.APIVersion = configResource().GroupVersion().String()
	object.Kind = "MachineConfig"
	object.Spec = w.wanted.config.forCluster()
	if w.live != nil {
		object.ObjectMeta = *w.live.DeepCopy()
		if w.live.config != nil && w.live.config.text == w.wanted.config.text {
			object.Spec = w.live.Spec
		}
	}
	object.Name = w.wanted.Name
	object.ManagedFields = nil
	object.Labels = maps.Clone(w.wanted.Labels)
	for key, value := range w.wanted.Annotations {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, key, value)
	}
	// It would keep a copy of contents that have since been taken out.
	delete(object.Annotations, corev1.LastAppliedConfigAnnotation)
	metav1.SetMetaDataLabel(&object.ObjectMeta, managedByLabel, fieldManager)
	installation := cmp.Or(string(self), object.Annotations[ownerAnnotation], "any")
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, ownerAnnotation, installation)
	return object
}

// writeConfigs first pauses each pool that a write reaches. The others stay paused until their own gates open.
func (f *Fleet) writeConfigs(ctx context.Context, s *poolState, edit poolEdit, now time.Time) error {
	if err := f.editPool(ctx, s, edit); err != nil {
		return err
	}
	reached := map[string]*poolState{}
	for _, w := range s.writes {
		for _, pool := range w.pools {
			if name := targetName(pool.Name); w.needsRender && pool.Name != s.pool.Name {
				reached[name] = f.observed[name]
			}
		}
	}
	for name, other := range reached {
		if other == nil {
			return fleet.ErrStale
		}
		paused := poolEdit{record: other.withPendingConfig(other.record), pause: true}
		paused.record.Claim = ""
		paused.record.noteKnownFailures(other, now)
		if err := f.editPool(ctx, other, paused); err != nil {
			return err
		}
		delete(f.observed, name)
	}
	for _, w := range s.writes {
		if err := f.writeConfig(ctx, w); err != nil {
			// The API server and its webhooks quote what they reject.
			err = redact.Error(err, func(message string) string { return s.redactConfig(redact.Encoded(message)) })
			return fmt.Errorf("writing the MachineConfig %s: %w", w.name(), err)
		}
	}
	return nil
}

func (f *Fleet) writeConfig(ctx context.Context, w configWrite) error {
	configs := f.objects.Resource(configResource())
	if w.wanted == nil {
		f.options.Log.Info("deleting a MachineConfig that git no longer has", "name", w.name())
		unchanged := &metav1.Preconditions{UID: &w.live.UID, ResourceVersion: &w.live.ResourceVersion}
		return configs.Delete(ctx, w.name(), metav1.DeleteOptions{Preconditions: unchanged})
	}
	object, err := toUnstructured(w.object(f.options.owner()))
	if err != nil {
		return err
	}
	if w.needsRender {
		f.options.Log.Info("writing a MachineConfig", "name", w.name())
	}
	if w.live == nil {
		options := metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
		_, err = configs.Create(ctx, object, options)
	} else {
		options := metav1.UpdateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
		_, err = configs.Update(ctx, object, options)
	}
	return err
}
