package agent

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/wait"
)

// Polling needs only the right to get, and lasts for about one renewal of the lease.
const (
	kubeletPoll    = 500 * time.Millisecond
	kubeletTimeout = 5 * time.Second
)

var (
	errNoAPI     = errors.New("the agent cannot read its Node and lease from the API server")
	errSilent    = errors.New("the kubelet has renewed neither its lease nor its status")
	errOtherBoot = errors.New("the kubelet has not reported this boot")
	errNotReady  = errors.New("the Node is not Ready")
)

// Kubelet is a node's kubelet as the API server sees it.
type Kubelet struct {
	node   string
	host   machine.Host
	nodes  corev1client.NodeInterface
	leases coordinationv1client.LeaseInterface
	client *http.Client
	log    *slog.Logger
}

// NewKubelet does no I/O.
func NewKubelet(cluster *rest.Config, node string, host machine.Host, log *slog.Logger) (*Kubelet, error) {
	// With a dialer of its own, the client shares no connection with the agent's watch.
	cluster = rest.CopyConfig(cluster)
	cluster.Dial = (&net.Dialer{Timeout: kubeletTimeout}).DialContext
	client, err := rest.HTTPClientFor(cluster)
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfigAndClient(cluster, client)
	if err != nil {
		return nil, err
	}
	coordination, err := coordinationv1client.NewForConfigAndClient(cluster, client)
	if err != nil {
		return nil, err
	}
	return &Kubelet{
		node:   node,
		host:   host,
		nodes:  core.Nodes(),
		leases: coordination.Leases(corev1.NamespaceNodeLease),
		client: client,
		log:    log,
	}, nil
}

// heartbeat is what the kubelet has last told the API server.
type heartbeat struct {
	lease, status time.Time
	boot          string
	ready         bool
}

func heartbeatOf(node *corev1.Node, lease *coordinationv1.Lease) heartbeat {
	beat := heartbeat{boot: node.Status.NodeInfo.BootID}
	if lease.Spec.RenewTime != nil {
		beat.lease = lease.Spec.RenewTime.Time
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			beat.status, beat.ready = condition.LastHeartbeatTime.Time, condition.Status == corev1.ConditionTrue
		}
	}
	return beat
}

// check says why a heartbeat does not show that the kubelet has worked since the first one. Times are only
// compared for equality, so no clock has to be right.
func (beat heartbeat) check(first heartbeat, boot string) error {
	switch {
	case beat.lease.Equal(first.lease) && beat.status.Equal(first.status):
		return errSilent
	case beat.boot != "" && beat.boot != boot:
		return errOtherBoot
	case !beat.ready:
		return errNotReady
	}
	return nil
}

func (k *Kubelet) read(ctx context.Context) (heartbeat, error) {
	ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
	defer cancel()
	lease, err := k.leases.Get(ctx, k.node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease, err = &coordinationv1.Lease{}, nil
	}
	if err != nil {
		return heartbeat{}, err
	}
	node, err := k.nodes.Get(ctx, k.node, metav1.GetOptions{})
	if err != nil {
		return heartbeat{}, err
	}
	return heartbeatOf(node, lease), nil
}

// Await returns nil once the Node is Ready and, for a heartbeat, its kubelet has been
// heard from since the call: Ready alone stays true for a while after a kubelet has died,
// and the agent's container runs on. When ctx ends it says what was missing.
func (k *Kubelet) Await(ctx context.Context, evidence machine.Evidence) error {
	// A connection that is open can outlive a firewall or a resolver that allows no new one.
	defer utilnet.CloseIdleConnectionsFor(k.client.Transport)
	boot, err := k.host.BootID(ctx)
	if err != nil {
		return err
	}
	var first *heartbeat
	if evidence == machine.Reachable {
		first = &heartbeat{}
	}
	var missing error
	for {
		now, err := k.read(ctx)
		switch {
		case err == nil:
			if first == nil {
				first = &now
			}
			missing = now.check(*first, boot)
			if missing == nil {
				return nil
			}
		case missing == nil || ctx.Err() == nil && !errors.Is(missing, errNoAPI):
			k.log.Warn("cannot confirm the change yet", "error", err)
			missing = errNoAPI
		}
		if wait.For(ctx, kubeletPoll) != nil {
			return missing
		}
	}
}
