//go:build linux

package hostos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/simmer-gitops/simmer/internal/wait"
)

const (
	dialTimeout = 5 * time.Second
	// callTimeout allows for a daemon-reload on a busy machine.
	callTimeout = 2 * time.Minute
)

// bus is a connection to systemd that is made when needed, and again after it is lost.
type bus struct {
	root string
	// uid is that of the user whose systemd it is; nil for the system's.
	uid *int

	mu     sync.Mutex
	conn   *sd.Conn
	hangUp context.CancelFunc
}

func (b *bus) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.disconnect()
	return nil
}

func (b *bus) disconnect() {
	if b.conn != nil {
		b.conn.Close()
		b.hangUp()
		b.conn = nil
	}
}

// connect falls back on systemd's own socket, so that a config that breaks D-Bus can be undone.
func (b *bus) connect(ctx context.Context) (*sd.Conn, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn != nil && b.conn.Connected() {
		return b.conn, nil
	}
	b.disconnect()
	if b.uid != nil {
		err := b.dialUser(ctx)
		return b.conn, err
	}
	viaBus := b.dial(ctx, "/run/dbus/system_bus_socket", true)
	if viaBus == nil {
		return b.conn, nil
	}
	if direct := b.dial(ctx, "/run/systemd/private", false); direct != nil {
		return nil, fmt.Errorf("cannot reach systemd, which needs root on a machine that it runs: %w; %w", viaBus, direct)
	}
	return b.conn, nil
}

// dial makes a connection that outlives ctx.
func (b *bus) dial(ctx context.Context, socket string, isBus bool) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	// A handshake takes no context, and is ended by hanging up.
	lifetime, hangUp := context.WithCancel(context.Background())
	stayOn := context.AfterFunc(ctx, hangUp)
	conn, err := sd.NewConnection(func() (*dbus.Conn, error) {
		conn, err := b.open(lifetime, path.Join(b.root, socket))
		if err == nil {
			err = conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))})
		}
		if err == nil && isBus {
			err = conn.Hello()
		}
		return conn, err
	})
	if err == nil {
		// A bus can be up with no systemd on it.
		_, err = conn.SystemStateContext(ctx)
	}
	if !stayOn() {
		err = fmt.Errorf("%s: %w", socket, ctx.Err())
	}
	if err != nil {
		hangUp()
		return err
	}
	b.conn, b.hangUp = conn, hangUp
	return nil
}

// open returns a connection that has yet to authenticate, and that ends with ctx.
func (b *bus) open(ctx context.Context, socket string) (*dbus.Conn, error) {
	if b.uid != nil {
		return openAsUsers(ctx, socket, *b.uid)
	}
	return dbus.Dial("unix:path="+dbus.EscapeBusAddressValue(socket), dbus.WithContext(ctx))
}

// call runs do, which must be safe to repeat, until it gets an answer from systemd.
func (b *bus) call(ctx context.Context, do func(context.Context, *sd.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for {
		conn, err := b.connect(ctx)
		if err != nil {
			return err
		}
		err = do(ctx, conn)
		if err == nil || !isLost(conn, err) || wait.For(ctx, pollInterval) != nil {
			return err
		}
		b.drop(conn)
	}
}

func (b *bus) drop(conn *sd.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn == conn {
		b.disconnect()
	}
}

// isLost reports whether a call failed because the bus, or systemd's place on it, went away.
func isLost(conn *sd.Conn, err error) bool {
	if answer, answered := errors.AsType[dbus.Error](err); answered {
		return slices.Contains([]string{
			"org.freedesktop.DBus.Error.NoReply",
			"org.freedesktop.DBus.Error.ServiceUnknown",
			"org.freedesktop.DBus.Error.NameHasNoOwner",
		}, answer.Name)
	}
	return !conn.Connected() || errors.Is(err, dbus.ErrClosed) || errors.Is(err, syscall.EPIPE) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF)
}
