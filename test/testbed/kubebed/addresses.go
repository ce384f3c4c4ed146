//go:build linux

package kubebed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

const serviceRange = "10.96.0.0/24"

// addresses say where a control plane listens, each as host and port.
type addresses struct {
	etcd, etcdPeer, apiServer string
	// outside is where the test reaches the API server.
	outside string
}

// loopbackAddresses picks free ports on a loopback address of the cluster's own,
// so that nothing else takes one while its server starts or restarts.
func loopbackAddresses(t testing.TB) addresses {
	t.Helper()
	host := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
	var free [3]string
	for i := range free {
		listener, err := net.Listen("tcp", host+":0")
		require.NoError(t, err)
		defer listener.Close()
		free[i] = listener.Addr().String()
	}
	return addresses{etcd: free[0], etcdPeer: free[1], apiServer: free[2], outside: free[2]}
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
