package machine

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/render"
)

// password is what decides the hash of an account that a change writes.
type password struct {
	// have is the account's hash, and planned what the new config alone would make of it.
	have, planned string
	// old and new are the hashes that the configs declare, if they do.
	old, new string
	// reset is set if `simmer repair` asked for it, and dropped if the account leaves the config.
	reset, dropped bool
}

func isLocked(hash string) bool { return hash == noPassword || strings.HasPrefix(hash, "!") }

// hash leaves a password that was changed on the node, unless git gives another or a repair is asked for.
func (p password) hash() string {
	switch {
	case p.old == "" || p.have == p.old:
		return p.planned
	case p.new != "" && (p.new != p.old || p.reset):
		return p.planned
	case p.dropped && isLocked(p.planned) && !isLocked(p.have):
		// The config let this user in, so that ends. `passwd --unlock` gives the password back.
		return "!" + p.have
	}
	return p.have
}

// hashToSet returns the hash that the account of an entry ends with.
func (ap accountPlanner) hashToSet(key render.Key, have, planned string) (string, error) {
	a := &ap.journal.Assignment
	p := password{have: have, planned: planned, reset: slices.Contains(a.Reset, key), dropped: a.To.Lookup(key) == nil}
	var err error
	p.old, err = ap.declaredHash(ap.current.Config, key)
	if err != nil {
		return "", err
	}
	p.new, err = ap.declaredHash(a.To, key)
	return p.hash(), err
}

func (ap accountPlanner) declaredHash(config *render.Config, key render.Key) (string, error) {
	entry := config.Lookup(key)
	if entry == nil {
		return "", nil
	}
	filled, err := config.Fill(entry, ap.node)
	switch {
	case err != nil:
		return "", err
	case filled.User != nil:
		return filled.User.PasswordHash, nil
	default:
		return filled.Group.PasswordHash, nil
	}
}
