package rootfs

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

const (
	maxLinks = 40
	maxName  = 255
)

// Errors of Resolve. Neither names a path, since a link's target is the node's own data.
var (
	ErrUnsafeLink = errors.New("the path leads through a link that an unprivileged user controls, " +
		"to a place that is not that user's; remove the link, or declare the real path")
	ErrNotDirectory = errors.New("a parent of the path is not a directory; " +
		"choose another path, or declare that parent as a directory")
)

// Tree describes resolved paths: an FS, or a plan for one.
type Tree interface {
	Stat(name string) (Info, error)
}

// Resolve returns a path without links among its parents. The last component is
// not followed, and nothing need exist.
func Resolve(tree Tree, name string) (string, error) { return resolve(tree, name, false) }

// Follow is Resolve, but follows the last component too.
func Follow(tree Tree, name string) (string, error) { return resolve(tree, name, true) }

func resolve(tree Tree, name string, followLast bool) (string, error) {
	var (
		at         = "/"
		rest       = components(path.Clean("/" + name))
		links      int
		linkOwners []int
	)
	for len(rest) > 0 {
		component := rest[0]
		rest = rest[1:]
		if len(component) > maxName {
			return "", syscall.ENAMETOOLONG
		}
		if strings.ContainsRune(component, 0) {
			return "", syscall.EINVAL
		}
		// As at holds no link, ".." is lexical, and stops at the root.
		next := path.Join(at, component)
		if len(rest) == 0 && !followLast {
			return next, checkLinkOwners(tree, at, linkOwners)
		}
		info, err := tree.Stat(next)
		if err != nil {
			return "", err
		}
		if info.Kind != Symlink {
			if len(rest) > 0 && info.Kind != Directory && info.Kind != Absent {
				return "", ErrNotDirectory
			}
			at = next
			continue
		}
		links++
		if links > maxLinks {
			return "", syscall.ELOOP
		}
		// Whoever owns the directory can move any link in it.
		parent, err := tree.Stat(at)
		if err != nil {
			return "", err
		}
		linkOwners = append(linkOwners, info.UID, parent.UID)
		if path.IsAbs(info.Target) {
			at = "/"
		}
		rest = append(components(info.Target), rest...)
	}
	return at, checkLinkOwners(tree, at, linkOwners)
}

func components(name string) []string {
	return slices.DeleteFunc(strings.Split(name, "/"), func(c string) bool { return c == "" || c == "." })
}

// checkLinkOwners keeps an unprivileged user from redirecting root's writes: a link that such a user controls may
// only lead to a place that the same user owns.
func checkLinkOwners(tree Tree, reached string, linkOwners []int) error {
	if len(linkOwners) == 0 {
		return nil
	}
	root, err := tree.Stat("/")
	if err != nil {
		return err
	}
	var place Info
	for ; err == nil && place.Kind == Absent; reached = path.Dir(reached) {
		place, err = tree.Stat(reached)
		if reached == "/" {
			break
		}
	}
	if err != nil {
		return err
	}
	for _, uid := range linkOwners {
		if uid > 0 && uid != os.Geteuid() && uid != root.UID && uid != place.UID {
			return ErrUnsafeLink
		}
	}
	return nil
}
