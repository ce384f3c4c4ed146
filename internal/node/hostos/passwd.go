//go:build linux

package hostos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/wait"
)

// noPassword is the hash that lets no password in, and leaves keys working.
const noPassword = "*"

// database is the name of an account file.
type database string

const (
	passwd  database = "passwd"
	shadow  database = "shadow"
	group   database = "group"
	gshadow database = "gshadow"
)

// The fields of their lines.
const (
	nameField    = 0
	hashField    = 1
	idField      = 2
	gidField     = 3 // passwd
	gecosField   = 4
	homeField    = 5
	shellField   = 6
	membersField = 3 // group
)

func (d database) etc() string { return path.Join("/etc", string(d)) }

// minFields is how many fields of a line are read.
func (d database) minFields() int {
	switch d {
	case passwd:
		return shellField + 1
	case group:
		return membersField + 1
	default:
		return hashField + 1
	}
}

// record is one line of a database.
type record struct {
	fields []string
	// inImage is set for a line of the OS's read-only files.
	inImage bool
}

func (r record) number(field int) (int, error) {
	n, err := strconv.Atoi(r.fields[field])
	if err != nil {
		return 0, fmt.Errorf("the account %s has an ID that is not a number; run pwck and grpck", r.fields[nameField])
	}
	return n, nil
}

type records []record

// find returns the first record with that value, or nil.
func (rs records) find(field int, value string) *record {
	if i := slices.IndexFunc(rs, func(r record) bool { return r.fields[field] == value }); i >= 0 {
		return &rs[i]
	}
	return nil
}

// load reads a database in the order of nsswitch.conf: /etc, then the files of
// CoreOS's nss-altfiles or Flatcar's nss-usrfiles.
func (h *host) load(d database) (records, error) {
	var all records
	for _, dir := range []string{"/etc", "/usr/lib", "/usr/share/baselayout"} {
		text, err := h.read(path.Join(dir, string(d)))
		if err != nil {
			return nil, err
		}
		for line := range strings.SplitSeq(text, "\n") {
			if fields := strings.Split(line, ":"); len(fields) >= d.minFields() && !strings.HasPrefix(line, "#") {
				all = append(all, record{fields, dir != "/etc"})
			}
		}
	}
	return all, nil
}

func (h *host) lookup(d database, name string) (*record, error) {
	all, err := h.load(d)
	return all.find(nameField, name), err
}

func (h *host) id(d database, name string) (int, bool, error) {
	found, err := h.lookup(d, name)
	if found == nil {
		return 0, false, err
	}
	id, err := found.number(idField)
	return id, err == nil, err
}

func (h *host) UserID(_ context.Context, name string) (int, bool, error)  { return h.id(passwd, name) }
func (h *host) GroupID(_ context.Context, name string) (int, bool, error) { return h.id(group, name) }

func (h *host) UserByID(ctx context.Context, uid int) (*machine.User, error) {
	all, err := h.load(passwd)
	found := all.find(idField, strconv.Itoa(uid))
	if found == nil {
		return nil, err
	}
	return h.User(ctx, found.fields[nameField])
}

// hash never makes a missing entry an empty hash, which, once restored, would let anyone in.
func (h *host) hash(account *record, hashes database) (string, error) {
	if hash := account.fields[hashField]; hash != "x" {
		return hash, nil
	}
	found, err := h.lookup(hashes, account.fields[nameField])
	if found == nil {
		return noPassword, err
	}
	return found.fields[hashField], nil
}

func (h *host) User(_ context.Context, name string) (*machine.User, error) {
	found, err := h.lookup(passwd, name)
	if found == nil {
		return nil, err
	}
	uid, uidErr := found.number(idField)
	gid, gidErr := found.number(gidField)
	hash, hashErr := h.hash(found, shadow)
	groups, groupsErr := h.load(group)
	if err := errors.Join(uidErr, gidErr, hashErr, groupsErr); err != nil {
		return nil, err
	}
	user := &machine.User{
		Name: name, UID: uid, GID: gid, PrimaryGroup: strconv.Itoa(gid), PasswordHash: hash,
		Gecos: found.fields[gecosField], Home: found.fields[homeField], Shell: found.fields[shellField],
	}
	if primary := groups.find(idField, user.PrimaryGroup); primary != nil {
		user.PrimaryGroup = primary.fields[nameField]
	}
	// What the image grants cannot be taken away, so it would be drift for ever.
	for _, g := range groups {
		if !g.inImage && slices.Contains(strings.Split(g.fields[membersField], ","), name) {
			user.Groups = append(user.Groups, g.fields[nameField])
		}
	}
	slices.Sort(user.Groups)
	user.Groups = slices.Compact(user.Groups)
	return user, nil
}

func (h *host) Group(_ context.Context, name string) (*machine.Group, error) {
	found, err := h.lookup(group, name)
	if found == nil {
		return nil, err
	}
	gid, gidErr := found.number(idField)
	hash, hashErr := h.hash(found, gshadow)
	if err := errors.Join(gidErr, hashErr); err != nil {
		return nil, err
	}
	return &machine.Group{Name: name, GID: gid, PasswordHash: hash}, nil
}

func (h *host) Members(_ context.Context, name string) ([]string, error) {
	found, err := h.lookup(group, name)
	if found == nil {
		return nil, err
	}
	return strings.FieldsFunc(found.fields[membersField], func(r rune) bool { return r == ',' }), nil
}

// copyToEtc copies into /etc those of the accounts that only the image has. The
// user tools edit nothing else, and usermod reports success all the same.
func (h *host) copyToEtc(ctx context.Context, d database, names ...string) error {
	unlock, err := h.lockAccounts(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	all, err := h.load(d)
	if err != nil {
		return err
	}
	before, err := h.read(d.etc())
	if err != nil {
		return err
	}
	text := before
	for _, name := range names {
		found := all.find(nameField, name)
		if found == nil {
			found = all.find(idField, name)
		}
		if found != nil && found.inImage {
			// With any other value, chpasswd would put a hash in this file, which all can read.
			found.fields[hashField], found.inImage = "x", false
			text = withLine(text, strings.Join(found.fields, ":"))
			h.log.Info("copying an account of the OS image, so that it can be changed",
				"name", found.fields[nameField], "to", d.etc())
		}
	}
	if text == before {
		return nil
	}
	return h.replace(ctx, d.etc(), text)
}

// lockAccounts takes the lock of lckpwdf(3), and waits as long as that does.
func (h *host) lockAccounts(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 15*time.Second, errors.New("another program holds /etc/.pwd.lock"))
	defer cancel()
	file, err := os.OpenFile(path.Join(h.fs.Root, "/etc/.pwd.lock"), os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	for err == nil {
		err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
		if err == nil {
			return func() { _ = file.Close() }, nil
		}
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			err = wait.For(ctx, pollInterval)
		}
	}
	return nil, errors.Join(err, file.Close())
}
