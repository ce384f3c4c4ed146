package nodeconfig

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

func TestPhasesAndSteps(t *testing.T) {
	from, to := bundleOf([]byte("old")), bundleOf([]byte("new"))
	target := to.Reference()
	assigned := Spec{Assignment: &Assignment{ID: "id", To: target, Assignment: node.Assignment{Actions: []disruption.Action{{Type: disruption.Reboot}}}}}
	old := node.Report{Current: from.Config}
	at := func(step node.Step) Facts {
		return Facts{Assignment: "id", Report: node.Report{Current: from.Config, Work: &node.Work{Step: step}}}
	}
	failed := node.Report{Current: from.Config, Failure: &node.Failure{Revision: to.Config.Revision()}}
	for want, c := range map[Phase]struct {
		spec  Spec
		facts Facts
		steps Steps
	}{
		FirstSeen:    {},
		Pending:      {facts: Facts{Report: old}},
		Draining:     {Spec{Claim: &Claim{}}, Facts{Report: old}, Steps{Prepared: true}},
		DrainBlocked: {Spec{Claim: &Claim{Withdrawn: true}, Blocked: &Blocked{}}, Facts{Report: old}, Steps{Prepared: true}},
		Updating:     {assigned, Facts{Report: old, Assignment: "earlier", Ended: true}, Steps{Prepared: true}},
		Rebooting:    {assigned, at(node.Rebooting), Steps{true, true, true, false}},
		Verifying:    {assigned, at(node.Verifying), Steps{true, true, true, true}},
		RollingBack:  {assigned, at(node.RollingBack), Steps{Prepared: true}},
		Updated:      {assigned, Facts{Report: node.Report{Current: to.Config}, Assignment: "id", Ended: true}, Steps{true, true, true, true}},
		Failed:       {assigned, Facts{Report: failed, Assignment: "id", Ended: true}, Steps{Prepared: true}},
		Degraded:     {facts: Facts{Stuck: "the disk is full"}},
	} {
		c.spec.Target, c.facts.Target, c.facts.Refs = target, to, refsOf(from, to)
		object := &NodeConfig{Spec: c.spec}
		object.Status = NextStatus(object, c.facts)
		assert.Equal(t, want, object.Status.Phase)
		assert.Equal(t, c.steps, object.Status.Steps, want)
		assert.Equal(t, object.Status, NextStatus(object, c.facts), "an idle agent writes nothing")

		text, err := json.Marshal(object)
		require.NoError(t, err)
		assert.NotContains(t, string(text), from.Config.Revision())
		assert.NotContains(t, string(text), to.Config.Revision())
	}
}

func TestANodeProvesOnlyWhatItWasAssigned(t *testing.T) {
	object := &NodeConfig{
		Spec:   Spec{VerifiedGroup: "earlier", Assignment: &Assignment{ID: "id", Assignment: node.Assignment{Group: "given"}}},
		Status: Status{Assignment: "id", Ended: true},
	}
	for reported, want := range map[string]string{"given": "given", "earlier": "earlier", "made up": ""} {
		object.Status.Group = reported
		assert.Equal(t, want, object.VerifiedGroup())
	}
}

type openAPISchema struct {
	Properties map[string]openAPISchema `json:"properties"`
	Items      *openAPISchema           `json:"items"`
	KeepsAll   bool                     `json:"x-kubernetes-preserve-unknown-fields"`
}

// The API server silently drops a field that the CRD does not know.
func TestTheCRDHasTheFieldsOfTheTypes(t *testing.T) {
	data, err := os.ReadFile("../../../deploy/crd.yaml")
	require.NoError(t, err)
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema openAPISchema }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(data, &crd))
	root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	assertDescribes(t, "spec", root.Properties["spec"], reflect.TypeFor[Spec]())
	assertDescribes(t, "status", root.Properties["status"], reflect.TypeFor[Status]())
}

func assertDescribes(t *testing.T, path string, schema openAPISchema, goType reflect.Type) {
	switch {
	case schema.KeepsAll, goType == reflect.TypeFor[time.Time](), goType == reflect.TypeFor[metav1.Time]():
	case goType.Kind() == reflect.Pointer:
		assertDescribes(t, path, schema, goType.Elem())
	case goType.Kind() == reflect.Slice:
		require.NotNil(t, schema.Items, path)
		assertDescribes(t, path+"[]", *schema.Items, goType.Elem())
	case goType.Kind() == reflect.Struct:
		var names []string
		for _, field := range reflect.VisibleFields(goType) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous {
				names = append(names, name)
				assertDescribes(t, path+"."+name, schema.Properties[name], field.Type)
			}
		}
		assert.ElementsMatch(t, names, slices.Collect(maps.Keys(schema.Properties)), path)
	}
}
