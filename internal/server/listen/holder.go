package listen

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"

	"github.com/prometheus/procfs"
)

// tcpListen is the state of a listening socket in /proc/net/tcp.
const tcpListen = 0x0a

// HeldOnlyBy reports whether an address that is in use would be free without the process that has a path open.
// It asks the kernel, so that process can be any version of Simmer. It fails if it can see no such process.
func HeldOnlyBy(address *net.TCPAddr, openPath string) (bool, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return false, err
	}
	open, err := openFilesBeside(proc, openPath)
	if err != nil {
		return false, err
	}
	overIPv4, errIPv4 := proc.NetTCP()  //nolint:staticcheck // Netlink is quicker, but this is read once.
	overIPv6, errIPv6 := proc.NetTCP6() //nolint:staticcheck // As above.
	if errors.Is(errIPv6, fs.ErrNotExist) {
		errIPv6 = nil
	}
	if err := errors.Join(errIPv4, errIPv6); err != nil {
		return false, err
	}
	var byIt, byOthers bool
	for _, socket := range slices.Concat(overIPv4, overIPv6) {
		if socket.St != tcpListen || socket.LocalPort != uint64(address.Port) || !overlap(socket.LocalAddr, address.IP) {
			continue
		}
		switch {
		case !slices.Contains(open, fmt.Sprintf("socket:[%d]", socket.Inode)):
			byOthers = true
		case socket.LocalAddr.Equal(address.IP):
			// Whoever else listens on the port has not kept the process from this very address.
			return true, nil
		default:
			byIt = true
		}
	}
	return byIt && !byOthers, nil
}

func overlap(bound, wanted net.IP) bool {
	return len(wanted) == 0 || wanted.IsUnspecified() || bound.IsUnspecified() || bound.Equal(wanted)
}

// openFilesBeside returns all that is open in the processes that have a path open.
func openFilesBeside(proc procfs.FS, openPath string) ([]string, error) {
	processes, err := proc.AllProcs()
	if err != nil {
		return nil, err
	}
	var open []string
	for _, process := range processes {
		// A process that has ended, or that this one may not look at, has no targets.
		targets, _ := process.FileDescriptorTargets()
		if slices.Contains(targets, openPath) {
			open = append(open, targets...)
		}
	}
	if len(open) == 0 {
		return nil, fmt.Errorf("no process can be seen that has %s open", openPath)
	}
	return open, nil
}
