//go:build linux

package kubebed

import (
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// The control plane, machines and pods share one Ethernet segment, 10.96.0.0/16,
// so that nothing routes or forwards. Machine N is 10.96.N.1, and its pods follow it.
const (
	// bridgeAddress is also the first of serviceRange, which makes it the Service kubernetes.
	bridgeAddress = "10.96.0.1"
	maxMachines   = 254
)

// network is the control plane's namespace, with the bridge that machines are plugged into.
type network struct {
	namespace
	t testing.TB
}

func newNetwork(t testing.TB) *network {
	t.Helper()
	return &network{t: t, namespace: bridgedNamespace(t, 0)}
}

// bridgedNamespace makes a namespace whose only address, besides loopback's, is 10.96.NUMBER.1 on br0.
func bridgedNamespace(t testing.TB, number int) namespace {
	t.Helper()
	n, err := newNamespace()
	if err == nil {
		t.Cleanup(func() { require.NoError(t, n.Close()) })
		err = n.configure(
			"link set lo up",
			// Without an address of its own, a bridge changes it as pods come and go.
			fmt.Sprintf("link add br0 address 02:00:0a:60:%02x:01 type bridge", number),
			fmt.Sprintf("address add 10.96.%d.1/16 dev br0", number),
			"link set br0 up")
	}
	if err != nil {
		testbed.Unavailable(t, "real nodes need root and iproute2 to make network namespaces: "+err.Error())
	}
	return n
}

// plugIn returns the namespace for a new machine.
func (n *network) plugIn(number int) namespace {
	n.t.Helper()
	require.LessOrEqual(n.t, number, maxMachines, "the network has no address for another machine")
	machine := bridgedNamespace(n.t, number)
	require.NoError(n.t, n.configure(
		fmt.Sprintf("link add machine%d type veth peer name eth0 netns %s", number, machine.path()),
		fmt.Sprintf("link set machine%d master br0 up", number)))
	require.NoError(n.t, machine.configure("link set eth0 master br0 up"))
	return machine
}

// addresses places a control plane in the network, and relays a port on the test's own loopback to it.
func (n *network) addresses() addresses {
	n.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(n.t, err)
	n.t.Cleanup(func() { require.NoError(n.t, listener.Close()) })
	a := addresses{
		etcd:      "127.0.0.1:2379",
		etcdPeer:  "127.0.0.1:2380",
		apiServer: bridgeAddress + ":443",
		outside:   listener.Addr().String(),
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go n.relay(client, a.apiServer)
		}
	}()
	return a
}

// relay ends when either side does.
func (n *network) relay(client net.Conn, address string) {
	defer client.Close()
	var server net.Conn
	if n.do(func() (err error) { server, err = net.Dial("tcp", address); return err }) != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

// Listen returns a listener that machines and their pods can reach, and the test
// itself cannot. The caller closes it. The cluster must have Options.Machines.
func (c *Cluster) Listen() net.Listener {
	c.t.Helper()
	c.requireNetwork()
	var listener net.Listener
	require.NoError(c.t, c.network.do(func() (err error) {
		listener, err = net.Listen("tcp", bridgeAddress+":0")
		return err
	}))
	return listener
}

func (c *Cluster) requireNetwork() {
	c.t.Helper()
	require.NotNil(c.t, c.network, "start the cluster with Options.Machines")
}
