//go:build linux

package kubebed

import (
	"context"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Workload is a Deployment in the namespace default. Its pods have the label
// app=Name, and spread evenly over the nodes where there is room.
type Workload struct {
	Name     string
	Replicas int32
	// MinAvailable, unless zero, gives it a PodDisruptionBudget of the same name.
	MinAvailable int32
}

// Deploy creates a workload, and waits until its pods are ready and its budget has counted them.
func (c *Cluster) Deploy(w Workload) {
	c.t.Helper()
	deployment := w.deployment()
	_, err := c.Client.AppsV1().Deployments(corev1.NamespaceDefault).Create(c.ctx, deployment, metav1.CreateOptions{})
	require.NoError(c.t, err)
	c.AwaitPods(corev1.NamespaceDefault, "app="+w.Name, int(w.Replicas))
	if w.MinAvailable == 0 {
		return
	}
	budgets := c.Client.PolicyV1().PodDisruptionBudgets(corev1.NamespaceDefault)
	_, err = budgets.Create(c.ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: deployment.ObjectMeta,
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:     deployment.Spec.Selector,
			MinAvailable: new(intstr.FromInt32(w.MinAvailable)),
		},
	}, metav1.CreateOptions{})
	require.NoError(c.t, err)
	c.Await("the budget "+w.Name, func(ctx context.Context) error {
		budget, err := budgets.Get(ctx, w.Name, metav1.GetOptions{})
		if err == nil && budget.Status.CurrentHealthy != w.Replicas {
			err = fmt.Errorf("it counts %d healthy pods", budget.Status.CurrentHealthy)
		}
		return err
	})
}

func (w Workload) deployment() *appsv1.Deployment {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Name}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &w.Replicas,
			Selector: selector,
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
				Spec: corev1.PodSpec{
					Containers: []corev1.Container{{Name: "main", Image: WorkloadImage, ImagePullPolicy: corev1.PullNever}},
					TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
						MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector,
					}},
				},
			},
		},
	}
}

// AwaitPods waits until exactly count pods that match a label selector are ready, and returns them.
func (c *Cluster) AwaitPods(namespace, selector string, count int) []corev1.Pod {
	c.t.Helper()
	var ready []corev1.Pod
	c.Await(fmt.Sprintf("%d ready pods with %s", count, selector), func(ctx context.Context) error {
		pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		ready = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !PodReady(&pod) })
		if len(ready) != count {
			return fmt.Errorf("%d are ready", len(ready))
		}
		return nil
	})
	return ready
}

// PodReady tells whether a pod is ready and not being deleted.
func PodReady(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp != nil {
		return false
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}
