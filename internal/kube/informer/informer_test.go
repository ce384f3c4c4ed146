package informer

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// podClient lists one pod once it is let to, and then sends what the test does.
type podClient struct {
	mayList chan struct{}
	events  *watch.FakeWatcher
}

func (c podClient) List(ctx context.Context, _ metav1.ListOptions) (*corev1.PodList, error) {
	select {
	case <-c.mayList:
		return &corev1.PodList{Items: []corev1.Pod{*podOn("a")}}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c podClient) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return c.events, nil
}

func (podClient) IsWatchListSemanticsUnSupported() bool { return true }

func podOn(node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p"}, Spec: corev1.PodSpec{NodeName: node}}
}

type placement struct {
	metav1.ObjectMeta
	node string
}

func TestAnInformerOutlivesAWaitThatWasGivenUp(t *testing.T) {
	client := podClient{make(chan struct{}), watch.NewFake()}
	changes := make(chan [2]*placement, 2)
	deletions := make(chan *placement, 1)
	pods, err := Start(t.Context(), Options[*corev1.Pod, *placement]{
		Source:    cache.ToListWatcherWithWatchListSemantics(ListWatch(client, Selector{}), client),
		Object:    &corev1.Pod{},
		Transform: Infallible(func(p *corev1.Pod) *placement { return &placement{p.ObjectMeta, p.Spec.NodeName} }),
		Indexes:   map[string]func(*placement) string{"node": func(p *placement) string { return p.node }},
		OnChange:  func(before, after *placement) { changes <- [2]*placement{before, after} },
		OnDelete:  func(p *placement) { deletions <- p },
	})
	require.NoError(t, err)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, pods.WaitForSync(impatient), context.Canceled)

	close(client.mayList)
	require.NoError(t, pods.WaitForSync(t.Context()))
	require.Len(t, changes, 1, "the handler has had all that exists")
	assert.Nil(t, (<-changes)[0])
	assert.Equal(t, "a", pods.Get("ns", "p").node)

	client.events.Modify(podOn("b"))
	change := <-changes
	assert.Equal(t, []string{"a", "b"}, []string{change[0].node, change[1].node})
	assert.Empty(t, pods.ByIndex("node", "a"))
	assert.Len(t, pods.ByIndex("node", "b"), 1)

	client.events.Delete(podOn("b"))
	assert.Equal(t, "b", (<-deletions).node)
	assert.Nil(t, pods.Get("ns", "p"))
	assert.Empty(t, pods.List())
}

func TestADeletionThatTheWatchMissedGivesTheLastKnownObject(t *testing.T) {
	var deleted []*corev1.Pod
	handlers := Options[*corev1.Pod, *corev1.Pod]{OnDelete: func(p *corev1.Pod) { deleted = append(deleted, p) }}.handlers()
	handlers.OnDelete(cache.DeletedFinalStateUnknown{Key: "ns/p", Obj: podOn("a")})
	handlers.OnDelete(cache.DeletedFinalStateUnknown{Key: "ns/unknown"})
	assert.Equal(t, []*corev1.Pod{podOn("a")}, deleted)
}
