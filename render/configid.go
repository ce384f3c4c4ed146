package render

import (
	"regexp"
)

var configID = regexp.MustCompile(`^rendered-(.+)-([0-9a-f]{16})$`)

// PoolOf returns the name of the pool that a config was rendered for, or "" if id is no ID of Simmer's.
func PoolOf(id string) string {
	parts := configID.FindStringSubmatch(id)
	if parts == nil {
		return ""
	}
	return parts[1]
}

// Is reports whether id names this config, under whichever name its pool had.
// Any ID of its pool may be that of a partial config.
func (c *Config) Is(id string) bool {
	if id == c.ID || c.partial && PoolOf(id) == PoolOf(c.ID) {
		return true
	}
	ours := configID.FindStringSubmatch(c.ID)
	theirs := configID.FindStringSubmatch(id)
	return ours != nil && theirs != nil && ours[2] == theirs[2]
}

// RevisionAs is the Revision that the config had while its ID was id, before its pool was renamed.
func (c *Config) RevisionAs(id string) string {
	renamed := *c
	renamed.ID = id
	return renamed.Revision()
}
