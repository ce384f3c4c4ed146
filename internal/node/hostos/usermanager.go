//go:build linux

package hostos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/wait"
)

var errOtherPeer = errors.New("another account listens on its socket")

// userManagers holds the connection to the systemd of each user that has been asked for.
type userManagers struct {
	mu    sync.Mutex
	byUID map[int]*systemd
}

func (h *host) UserManager(user machine.User) machine.Units {
	h.users.mu.Lock()
	defer h.users.mu.Unlock()
	if h.users.byUID == nil {
		h.users.byUID = map[int]*systemd{}
	}
	if h.users.byUID[user.UID] == nil {
		manager := newSystemd(h.root)
		manager.uid = new(user.UID)
		h.users.byUID[user.UID] = manager
	}
	return h.users.byUID[user.UID]
}

// LoggedIn goes by the scopes that logind has systemd keep for the sessions, so it works without D-Bus too.
func (h *host) LoggedIn(ctx context.Context, uid int) (bool, error) {
	scopes, err := h.LoadedUnits(ctx, "session-*.scope")
	if err != nil {
		return false, err
	}
	for _, scope := range scopes {
		p, err := h.properties(ctx, scope)
		if err != nil {
			return false, fmt.Errorf("asking systemd about %s: %w", scope, err)
		}
		state := p.state()
		isOpen := state.ActiveState != "inactive" && state.ActiveState != "failed" || state.HasJob
		if isOpen && property[string](p, "Slice") == fmt.Sprintf("user-%d.slice", uid) {
			return true, nil
		}
	}
	return false, nil
}

func (h *host) Close() error {
	h.users.mu.Lock()
	defer h.users.mu.Unlock()
	err := h.systemd.Close()
	for _, manager := range h.users.byUID {
		err = errors.Join(err, manager.Close())
	}
	return err
}

func runtimeDir(uid int) string { return fmt.Sprint("/run/user/", uid) }

// dialUser connects to the own socket of a user's systemd, which lets root in. The user's D-Bus need not, and not
// every machine has one. A systemd that is just starting has no socket yet, so this tries for a while.
func (b *bus) dialUser(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*dialTimeout)
	defer cancel()
	for {
		err := b.dial(ctx, runtimeDir(*b.uid)+"/systemd/private", false)
		if err == nil {
			return nil
		}
		if errors.Is(err, errOtherPeer) || wait.For(ctx, pollInterval) != nil {
			return fmt.Errorf("cannot reach the systemd of UID %d: %w", *b.uid, err)
		}
	}
}

// openAsUsers connects to a socket if a process of that user listens on it. The path is the user's to change, and
// a link there must not lead the user's actions to the system's systemd.
func openAsUsers(ctx context.Context, socket string, uid int) (*dbus.Conn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return nil, err
	}
	peer, err := peerUID(conn)
	if err == nil && peer != uid {
		err = errOtherPeer
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return dbus.NewConn(conn, dbus.WithContext(ctx))
}

func peerUID(conn *net.UnixConn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	var errPeer error
	err = raw.Control(func(fd uintptr) {
		peer, errPeer = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(err, errPeer); err != nil {
		return 0, err
	}
	return int(peer.Uid), nil
}
