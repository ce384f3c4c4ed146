package clusterapi

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (s *deploymentState) pausedByUs() bool {
	return s.deployment.Annotations[pausedAnnotation] == annotationValueOf(s.owner)
}

// foreignPause says who else has paused the MachineDeployment and how that ends, or returns "".
func (s *deploymentState) foreignPause() string {
	d := s.deployment
	annotated := func(object metav1.Object) bool {
		_, found := object.GetAnnotations()[pausedAnnotation]
		return found
	}
	switch {
	case s.cluster != nil && s.cluster.Spec.Paused:
		return fmt.Sprintf("the Cluster %s/%s is paused, until its spec.paused is false", d.Namespace, s.cluster.Name)
	case s.cluster != nil && annotated(s.cluster):
		return fmt.Sprintf("the Cluster %s/%s is paused, until its annotation %s is removed",
			d.Namespace, s.cluster.Name, pausedAnnotation)
	case d.Spec.Paused:
		return fmt.Sprintf("the %s is paused, until its spec.paused is false", s.title())
	case annotated(d) && !s.pausedByUs():
		return fmt.Sprintf("the %s is paused, until its annotation %s is removed", s.title(), pausedAnnotation)
	}
	return ""
}

// pause uses the annotation. Under spec.paused Cluster API would fill the surge up with machines of
// the old template, and a pause that somebody else added meanwhile could not be told from ours.
func (f *Fleet) pause(ctx context.Context, s *deploymentState) error {
	edit := s.newEdit()
	edit.paused = true
	return f.write(ctx, s, edit)
}
