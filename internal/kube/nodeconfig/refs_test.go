package nodeconfig

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

func TestNextRefs(t *testing.T) {
	old, rotated, other := withToken("first"), withToken("second"), bundleOf([]byte("another ID"))
	renamed := MasterKey("new").Bundle(old.Config)
	on := func(b *Bundle) node.Report { return node.Report{Current: b.Config} }
	reported := func(b *Bundle) NodeConfig {
		return NodeConfig{Status: Status{Report: Report{Current: new(b.Reference())}}}
	}
	changing := func(from, to *Bundle) NodeConfig {
		object := reported(from)
		object.Spec.Assignment = &Assignment{ID: "id", To: to.Reference(), Assignment: node.Assignment{From: string(from.Ref())}}
		object.Status.Assignment = "id"
		return object
	}
	failedAt := func(second int64) node.Report {
		failure := &node.Failure{Config: rotated.Config.ID, Revision: rotated.Config.Revision(), At: time.Unix(second, 0)}
		return node.Report{Current: old.Config, Failure: failure}
	}
	failed := NodeConfig{Status: NextStatus(&NodeConfig{}, Facts{Report: failedAt(1), Refs: refsOf(old, rotated)})}

	for name, c := range map[string]struct {
		known  Refs
		object NodeConfig
		report node.Report
		target *Bundle
		want   Refs
	}{
		"the target is added":         {known: refsOf(old), report: on(old), target: rotated, want: refsOf(old, rotated)},
		"what is past is forgotten":   {known: refsOf(old, rotated), report: on(rotated), want: refsOf(rotated)},
		"but not during a change":     {known: refsOf(old, rotated), report: node.Report{Work: &node.Work{}}, want: refsOf(old, rotated)},
		"nor if it has failed":        {known: refsOf(old, rotated), report: failedAt(1), want: refsOf(old, rotated)},
		"a new master key renames":    {known: refsOf(old), object: reported(old), report: on(old), target: renamed, want: refsOf(renamed)},
		"an earlier agent is trusted": {object: failed, report: failedAt(1), want: refsOf(old, rotated)},
		"but not on another failure":  {object: failed, report: failedAt(2), want: refsOf(old)},
		"nor on another ID":           {object: reported(other), report: on(old), want: Refs{}},
		"nor on a disk that was put back": {
			object: reported(rotated), report: on(old), target: rotated, want: refsOf(rotated),
		},
		"its change has been made":     {object: changing(old, other), report: on(other), want: refsOf(other)},
		"its change has been undone":   {object: changing(old, other), report: on(old), want: refsOf(old)},
		"its rotation may be either":   {object: changing(old, rotated), report: on(rotated), want: Refs{}},
		"its repair changes no config": {object: changing(old, old), report: on(old), want: refsOf(old)},
	} {
		assert.Equal(t, c.want, c.known.Next(&c.object, c.report, c.target), name)
	}
}
