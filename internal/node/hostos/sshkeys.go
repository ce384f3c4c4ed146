//go:build linux

package hostos

import (
	"context"
	"path"
	"strings"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/internal/text/redact"
)

const (
	authorizedKeys = ".ssh/authorized_keys"
	ignitionKeys   = ".ssh/authorized_keys.d/ignition"
	// savedKeys is the set in which update-ssh-keys itself saves a file that it did not write.
	savedKeys = "old_authorized_keys"
)

func (h *host) SSHKeysFile() string {
	if h.distro() == otherDistro {
		return authorizedKeys
	}
	return ignitionKeys
}

// SSHKeysChanging saves, on Flatcar, the keys that were put into authorized_keys
// by hand: update-ssh-keys writes that file anew from the sets in authorized_keys.d.
func (h *host) SSHKeysChanging(ctx context.Context, name string, declared []string) error {
	user, home, err := h.flatcarHome(ctx, name)
	if err != nil || user == nil {
		return err
	}
	gathered, err := h.usersText(path.Join(home, authorizedKeys), user)
	if err != nil {
		return err
	}
	sets := path.Join(home, path.Dir(ignitionKeys))
	known, err := h.textsIn(sets)
	if err != nil {
		return err
	}
	byHand := machine.OtherKeys(gathered, strings.Join(append(known, declared...), "\n"))
	if len(byHand) == 0 {
		return nil
	}
	saved, err := h.usersText(path.Join(sets, savedKeys), user)
	if err != nil {
		return err
	}
	keys := strings.TrimSpace(strings.TrimSpace(saved) + "\n" + strings.Join(byHand, "\n"))
	return h.updateSSHKeys(ctx, keys+"\n", "-u", name, "-A", savedKeys)
}

// SSHKeysChanged has work only on Flatcar, whose sshd reads just the file that
// update-ssh-keys gathers from authorized_keys.d.
func (h *host) SSHKeysChanged(ctx context.Context, name string) error {
	if user, _, err := h.flatcarHome(ctx, name); err != nil || user == nil {
		return err
	}
	// With no set of keys left, the tool would fail and keep the removed keys. A disabled set counts as one.
	return h.updateSSHKeys(ctx, "", "-u", name, "-D", "simmer")
}

// flatcarHome returns a user and the resolved home, or no user if update-ssh-keys has nothing to work on.
func (h *host) flatcarHome(ctx context.Context, name string) (*machine.User, string, error) {
	if h.distro() != flatcar {
		return nil, "", nil
	}
	if err := checkAccount("", name); err != nil {
		return nil, "", err
	}
	user, err := h.User(ctx, name)
	if err != nil || user == nil {
		return nil, "", err
	}
	home, info, err := h.stat(user.Home)
	if err != nil || info.Kind != rootfs.Directory {
		return nil, "", err
	}
	return user, home, nil
}

// textsIn returns the text of each file in a directory, if there is one.
func (h *host) textsIn(dir string) ([]string, error) {
	resolved, info, err := h.stat(dir)
	if err != nil || info.Kind != rootfs.Directory {
		return nil, err
	}
	names, err := h.fs.List(resolved)
	var texts []string
	for _, name := range names {
		text, err := h.read(path.Join(resolved, name))
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, err
}

// usersText returns the text of a file if it is the user's own, as update-ssh-keys leaves each that it writes.
func (h *host) usersText(file string, user *machine.User) (string, error) {
	resolved, info, err := h.stat(file)
	if err != nil || info.Kind != rootfs.File || info.UID != user.UID {
		return "", err
	}
	text, err := h.fs.ReadFile(resolved)
	return string(text), err
}

// updateSSHKeys sets the umask, since the tool writes every file of keys anew.
func (h *host) updateSSHKeys(ctx context.Context, stdin string, args ...string) error {
	command := []string{"sh", "-c", `umask 077 && exec update-ssh-keys "$@"`, "sh"}
	err := h.change(ctx, tool{args: append(command, args...), stdin: stdin})
	return redact.Error(err, func(message string) string { return redact.Echoes(message, []string{stdin}, args) })
}
