//go:build linux

package hostos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/render"
)

// options builds the options of a user tool.
type options []string

func (o *options) flag(when bool, name string) {
	if when {
		*o = append(*o, name)
	}
}

func (o *options) value(when bool, name, value string) {
	if when {
		*o = append(*o, name, value)
	}
}

func (o *options) id(name string, id *int) {
	if id != nil {
		*o = append(*o, name, strconv.Itoa(*id))
	}
}

func (h *host) accountTool(ctx context.Context, program string, o options, name string) error {
	return h.change(ctx, tool{args: slices.Concat([]string{program}, o, []string{"--", name})})
}

// checkAccount refuses what a tool would read as more than one value, or as an option.
func checkAccount(hash string, names ...string) error {
	for _, name := range names {
		hasSeparator := strings.ContainsAny(name, ":, ") || strings.ContainsFunc(name, unicode.IsControl)
		if name == "" || name[0] == '-' || hasSeparator {
			return fmt.Errorf("%q cannot name a user or group; "+
				"use letters, digits, \"_\" and \"-\", and start with a letter", name)
		}
	}
	if strings.Contains(hash, ":") || strings.ContainsFunc(hash, unicode.IsControl) {
		return errors.New("the password hash holds a colon or a line break; give just what mkpasswd prints")
	}
	return nil
}

// setHash hands a hash over on standard input, since every user can read a command line.
func (h *host) setHash(ctx context.Context, program, name, hash string) error {
	return h.change(ctx, tool{args: []string{program, "--encrypted"}, stdin: name + ":" + hash + "\n", secret: hash})
}

func (h *host) CreateUser(ctx context.Context, user render.User) error {
	if err := checkAccount(user.PasswordHash, append([]string{user.Name}, user.Groups...)...); err != nil {
		return err
	}
	o := options{"--password", noPassword}
	o.flag(!user.NoCreateHome, "--create-home")
	o.flag(user.NoCreateHome, "--no-create-home")
	o.flag(user.NoUserGroup, "--no-user-group")
	o.flag(user.NoLogInit, "--no-log-init")
	o.flag(user.System, "--system")
	o.id("--uid", user.UID)
	o.value(user.Gecos != "", "--comment", user.Gecos)
	o.value(user.Home != "", "--home-dir", user.Home)
	o.value(user.Shell != "", "--shell", user.Shell)
	o.value(user.PrimaryGroup != "", "--gid", user.PrimaryGroup)
	o.value(len(user.Groups) > 0, "--groups", strings.Join(user.Groups, ","))

	if err := h.copyToEtc(ctx, group, user.Groups...); err != nil {
		return err
	}
	if err := h.accountTool(ctx, "useradd", o, user.Name); err != nil {
		return err
	}
	if user.PasswordHash == "" || user.PasswordHash == noPassword {
		return nil
	}
	return h.setHash(ctx, "chpasswd", user.Name, user.PasswordHash)
}

func (h *host) ModifyUser(ctx context.Context, have, want machine.User) error {
	if err := checkAccount(want.PasswordHash, append([]string{want.Name}, want.Groups...)...); err != nil {
		return err
	}
	var o options
	o.value(want.UID != have.UID, "--uid", strconv.Itoa(want.UID))
	o.value(want.Gecos != have.Gecos, "--comment", want.Gecos)
	o.value(want.Home != have.Home, "--home", want.Home)
	o.value(want.Shell != have.Shell, "--shell", want.Shell)
	o.value(want.PrimaryGroup != have.PrimaryGroup, "--gid", want.PrimaryGroup)
	newHash := want.PasswordHash != have.PasswordHash
	if len(o) > 0 || newHash {
		if err := h.copyToEtc(ctx, passwd, want.Name); err != nil {
			return err
		}
	}
	if !slices.Equal(want.Groups, have.Groups) {
		o.value(true, "--groups", strings.Join(want.Groups, ","))
		if err := h.copyToEtc(ctx, group, want.Groups...); err != nil {
			return err
		}
	}
	if len(o) > 0 {
		if err := h.accountTool(ctx, "usermod", o, want.Name); err != nil {
			return err
		}
	}
	if !newHash {
		return nil
	}
	return h.setHash(ctx, "chpasswd", want.Name, want.PasswordHash)
}

func (h *host) DeleteUser(ctx context.Context, name string) error {
	return h.deleteAccount(ctx, passwd, "userdel", name)
}

func (h *host) CreateGroup(ctx context.Context, declared render.Group) error {
	if err := checkAccount(declared.PasswordHash, declared.Name); err != nil {
		return err
	}
	var o options
	o.flag(declared.System, "--system")
	o.id("--gid", declared.GID)
	if err := h.accountTool(ctx, "groupadd", o, declared.Name); err != nil || declared.PasswordHash == "" {
		return err
	}
	return h.setHash(ctx, "chgpasswd", declared.Name, declared.PasswordHash)
}

func (h *host) ModifyGroup(ctx context.Context, have, want machine.Group) error {
	if err := checkAccount(want.PasswordHash, want.Name); err != nil || have == want {
		return err
	}
	if err := h.copyToEtc(ctx, group, want.Name); err != nil {
		return err
	}
	if want.GID != have.GID {
		if err := h.accountTool(ctx, "groupmod", options{"--gid", strconv.Itoa(want.GID)}, want.Name); err != nil {
			return err
		}
	}
	if want.PasswordHash == have.PasswordHash {
		return nil
	}
	return h.setHash(ctx, "chgpasswd", want.Name, want.PasswordHash)
}

func (h *host) DeleteGroup(ctx context.Context, name string) error {
	return h.deleteAccount(ctx, group, "groupdel", name)
}

func (h *host) deleteAccount(ctx context.Context, d database, program, name string) error {
	if err := checkAccount("", name); err != nil {
		return err
	}
	all, err := h.load(d)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(r record) bool { return r.inImage && r.fields[nameField] == name }) {
		return fmt.Errorf("%s belongs to the OS image and cannot be deleted; remove should_exist: false from it", name)
	}
	return h.accountTool(ctx, program, nil, name)
}
