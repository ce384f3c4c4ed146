package machine

import (
	"cmp"
	"context"
	"hash/crc32"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

const (
	firstSimulatedID = 2000
	lastSimulatedID  = 59999
)

// simulatedID gives every name an ID, the same before and after its account is made.
func simulatedID(name string) int {
	if id, known := map[string]int{"root": 0, "core": 1000}[name]; known {
		return id
	}
	return firstSimulatedID + int(crc32.ChecksumIEEE([]byte(name))%(lastSimulatedID-firstSimulatedID))
}

func simulatedUser(name string) User {
	id := simulatedID(name)
	home := path.Join("/home", name)
	if name == "root" {
		home = "/root"
	}
	return User{Name: name, UID: id, GID: id, PrimaryGroup: name, Home: home, PasswordHash: noPassword}
}

// User also knows root, core, and whoever has a home in the sandbox.
func (s *simulated) User(_ context.Context, name string) (*User, error) {
	sim, err := s.load()
	if err != nil {
		return nil, err
	}
	if user, known := sim.Users[name]; known {
		return user, nil
	}
	user := simulatedUser(name)
	root := &rootfs.FS{Root: filepath.Join(s.dir, "root")}
	if home, err := rootfs.Resolve(root, user.Home); err == nil && user.UID >= firstSimulatedID {
		if info, err := root.Stat(home); err != nil || info.Kind != rootfs.Directory {
			return nil, err
		}
	}
	return &user, nil
}

func (s *simulated) UserByID(ctx context.Context, uid int) (*User, error) {
	sim, err := s.load()
	if err != nil {
		return nil, err
	}
	for _, name := range append(slices.Sorted(maps.Keys(sim.Users)), "root", "core") {
		if user, err := s.User(ctx, name); err != nil || user != nil && user.UID == uid {
			return user, err
		}
	}
	return nil, nil
}

func (s *simulated) Group(_ context.Context, name string) (*Group, error) {
	sim, err := s.load()
	if err != nil {
		return nil, err
	}
	return sim.Groups[name], nil
}

func (s *simulated) UserID(ctx context.Context, name string) (int, bool, error) {
	user, err := s.User(ctx, name)
	if user != nil {
		return user.UID, true, err
	}
	return simulatedID(name), true, err
}

func (s *simulated) GroupID(ctx context.Context, name string) (int, bool, error) {
	group, err := s.Group(ctx, name)
	if group != nil {
		return group.GID, true, err
	}
	return simulatedID(name), true, err
}

func put[Account User | Group](accounts *map[string]*Account, name string, account *Account) {
	if *accounts == nil {
		*accounts = map[string]*Account{}
	}
	(*accounts)[name] = account
}

func (s *simulated) CreateUser(ctx context.Context, declared render.User) error {
	user, _ := changeUser(simulatedUser(declared.Name), userOriginal{}, &declared)
	return s.ModifyUser(ctx, user, user)
}

func (s *simulated) ModifyUser(ctx context.Context, _, want User) (err error) {
	want.GID, _, err = s.GroupID(ctx, want.PrimaryGroup)
	if err != nil {
		return err
	}
	return s.update(func(sim *simulation) { put(&sim.Users, want.Name, &want) })
}

func (s *simulated) DeleteUser(_ context.Context, name string) error {
	return s.update(func(sim *simulation) { put(&sim.Users, name, nil) })
}

func (s *simulated) CreateGroup(ctx context.Context, declared render.Group) error {
	group := Group{declared.Name, *cmp.Or(declared.GID, new(simulatedID(declared.Name))), declared.PasswordHash}
	return s.ModifyGroup(ctx, group, group)
}

func (s *simulated) ModifyGroup(_ context.Context, _, want Group) error {
	return s.update(func(sim *simulation) { put(&sim.Groups, want.Name, &want) })
}

func (s *simulated) DeleteGroup(_ context.Context, name string) error {
	return s.update(func(sim *simulation) {
		put(&sim.Groups, name, nil)
		for _, user := range sim.Users {
			if user != nil {
				user.Groups = without(user.Groups, []string{name})
			}
		}
	})
}

func (s *simulated) Members(_ context.Context, group string) ([]string, error) {
	sim, err := s.load()
	if err != nil {
		return nil, err
	}
	var members []string
	for name, user := range sim.Users {
		if user != nil && slices.Contains(user.Groups, group) {
			members = append(members, name)
		}
	}
	return distinct(members), nil
}

func (*simulated) SSHKeysFile() string                                     { return ".ssh/authorized_keys.d/ignition" }
func (*simulated) SSHKeysChanged(context.Context, string) error            { return nil }
func (*simulated) SSHKeysChanging(context.Context, string, []string) error { return nil }
