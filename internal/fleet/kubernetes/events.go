package kubernetes

import (
	"context"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientset "k8s.io/client-go/kubernetes"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

const (
	// eventBacklog is how many Events can wait to be written; more are dropped.
	eventBacklog = 5000
	// eventGrace is how long they get once the fleet is closed.
	eventGrace   = 5 * time.Second
	maxEventText = 1024
)

// recorder writes Events on Nodes in the background. Unlike client-go's, it
// finishes on closing, which `run --once` needs.
type recorder struct {
	backlog chan *corev1.Event
	abort   context.CancelFunc
	done    chan struct{}
}

func newRecorder(ctx context.Context, core clientset.Interface, log *slog.Logger) *recorder {
	ctx, abort := context.WithCancel(context.WithoutCancel(ctx))
	r := &recorder{backlog: make(chan *corev1.Event, eventBacklog), abort: abort, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		for {
			select {
			case <-ctx.Done():
				return
			case event := <-r.backlog:
				if event == nil {
					return
				}
				_, err := core.CoreV1().Events(metav1.NamespaceDefault).Create(ctx, event, metav1.CreateOptions{})
				if err != nil && ctx.Err() == nil {
					log.Warn("an Event cannot be written", "node", event.InvolvedObject.Name, "error", err)
				}
			}
		}
	}()
	return r
}

func (r *recorder) close() {
	defer r.abort()
	defer time.AfterFunc(eventGrace, r.abort).Stop()
	select {
	case r.backlog <- nil:
		<-r.done
	case <-r.done:
	}
}

func (r *recorder) recordFor(node string, uid types.UID, kind, reason, message string) {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "simmer-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node, UID: uid},
		Type:           kind,
		Reason:         reason,
		Message:        strings.ToValidUTF8(message[:min(len(message), maxEventText)], ""),
		Source:         corev1.EventSource{Component: appName},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	select {
	case r.backlog <- event:
	default:
	}
}

func (r *recorder) record(nodeConfig *nodeconfig.NodeConfig, kind, reason, message string) {
	r.recordFor(nodeConfig.Name, nodeConfig.Spec.NodeUID, kind, reason, message)
}

// assignmentEnded tells how an assignment went, unless nothing came of it.
func (r *recorder) assignmentEnded(nodeConfig *nodeconfig.NodeConfig) {
	assignment := nodeConfig.Ended()
	failure := nodeConfig.Status.Failure
	var actions []string
	for _, action := range assignment.Actions {
		actions = append(actions, action.String())
	}
	switch {
	case nodeConfig.Succeeded() && len(actions) == 0:
		message := "Is on " + assignment.To.ID + ", with nothing changed"
		r.record(nodeConfig, corev1.EventTypeNormal, "ConfigRecorded", message)
	case nodeConfig.Succeeded():
		message := "Changed to " + assignment.To.ID + " with " + strings.Join(actions, ", ")
		r.record(nodeConfig, corev1.EventTypeNormal, "ConfigApplied", message)
	case failure != nil && failure.Config == assignment.To.ID:
		message := "The change to " + assignment.To.ID + " failed: " + failure.Cause
		r.record(nodeConfig, corev1.EventTypeWarning, "ConfigFailed", message)
	}
}
