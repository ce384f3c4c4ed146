package main

import (
	"log/slog"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheProbeExcusesOnlyTheLoopsOwnAddress(t *testing.T) {
	listenOn := func(address net.TCPAddr) *net.TCPListener {
		listener, err := net.ListenTCP("tcp", &address)
		require.NoError(t, err)
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	loopback := net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	ofLoop := listenOn(loopback)
	ofOther := listenOn(loopback)

	// The loop is a child that has the lock's folder open, and one of the two sockets.
	lockDir := t.TempDir()
	lock, err := os.Open(lockDir)
	require.NoError(t, err)
	socket, err := ofLoop.File()
	require.NoError(t, err)
	loop := exec.CommandContext(t.Context(), "sleep", "600")
	loop.ExtraFiles = []*os.File{lock, socket}
	require.NoError(t, loop.Start())
	t.Cleanup(func() { _ = loop.Wait() })
	lock.Close()
	socket.Close()

	log := slog.New(slog.DiscardHandler)
	_, inUse := net.Listen("tcp", ofLoop.Addr().String())
	assert.True(t, isLoopsOwnAddress(inUse, lockDir, log))
	_, inUse = net.Listen("tcp", ofOther.Addr().String())
	assert.False(t, isLoopsOwnAddress(inUse, lockDir, log))
	assert.True(t, isLoopsOwnAddress(inUse, t.TempDir(), log), "the loop cannot be seen")
	assert.False(t, isLoopsOwnAddress(nil, lockDir, log))

	port := ofLoop.Addr().(*net.TCPAddr).Port
	widened := &net.OpError{Op: "listen", Addr: &net.TCPAddr{Port: port}, Err: syscall.EADDRINUSE}
	assert.True(t, isLoopsOwnAddress(widened, lockDir, log))
	listenOn(net.TCPAddr{IP: net.IPv4(127, 0, 0, 2), Port: port})
	assert.False(t, isLoopsOwnAddress(widened, lockDir, log), "another program has the port on another address")
}
