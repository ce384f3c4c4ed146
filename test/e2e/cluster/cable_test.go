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

// cable relays connections to a server on loopback, and can be pulled.
type cable struct {
	address, server string

	mu     sync.Mutex
	pulled bool
	open   map[net.Conn]bool
}

func newCable(t testing.TB, server string) *cable {
	// The server's certificate is for its own address.
	host, _, _ := strings.Cut(server, ":")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", host+":0")
	require.NoError(t, err)
	c := &cable{address: listener.Addr().String(), server: server, open: map[net.Conn]bool{}}
	t.Cleanup(func() {
		listener.Close()
		c.set(true)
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

func (c *cable) relay(client net.Conn) {
	defer client.Close()
	c.mu.Lock()
	pulled := c.pulled
	c.open[client] = true
	c.mu.Unlock()
	server, err := net.Dial("tcp", c.server)
	if err != nil {
		return
	}
	defer server.Close()
	if !pulled {
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client) // Either side's end is the end.
		}()
		_, _ = io.Copy(client, server)
	}
}

// set pulls the cable, which also ends each connection, or plugs it in again.
func (c *cable) set(pulled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pulled = pulled
	if pulled {
		for connection := range c.open {
			connection.Close()
		}
		clear(c.open)
	}
}

// reroute returns a copy of a kubeconfig that goes through the cable.
func (c *cable) reroute(t testing.TB, kubeconfig string) string {
	text, err := os.ReadFile(kubeconfig)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(text), c.server, c.address)), 0o600))
	return file
}
