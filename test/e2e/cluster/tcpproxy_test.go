//go:build linux

package cluster

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// tcpProxy relays connections to a server on loopback, and can cut them off.
type tcpProxy struct {
	address, server string

	mu   sync.Mutex
	cut  bool
	open map[net.Conn]bool
}

func newTCPProxy(t testing.TB, server string) *tcpProxy {
	// The server's certificate is for its own address.
	host, _, _ := strings.Cut(server, ":")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", host+":0")
	require.NoError(t, err)
	c := &tcpProxy{address: listener.Addr().String(), server: server, open: map[net.Conn]bool{}}
	t.Cleanup(func() {
		listener.Close()
		c.setCut(true)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go c.relay(client)
		}
	}()
	return c
}

func (c *tcpProxy) relay(client net.Conn) {
	defer client.Close()
	c.mu.Lock()
	cut := c.cut
	c.open[client] = true
	c.mu.Unlock()
	server, err := net.Dial("tcp", c.server)
	if err != nil {
		return
	}
	defer server.Close()
	if !cut {
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client) // Either side's end is the end.
		}()
		_, _ = io.Copy(client, server)
	}
}

// setCut ends each connection and refuses new ones, or lets them through again.
func (c *tcpProxy) setCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = cut
	if cut {
		for connection := range c.open {
			connection.Close()
		}
		clear(c.open)
	}
}

// reroute returns a copy of a kubeconfig that goes through the tcpProxy.
func (c *tcpProxy) reroute(t testing.TB, kubeconfig string) string {
	text, err := os.ReadFile(kubeconfig)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(text), c.server, c.address)), 0o600))
	return file
}
