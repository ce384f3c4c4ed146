package fleet

import (
	"fmt"
	"strings"
	"time"
)

// Reason says why a target is not moving, since when, and what would release it. The zero Reason means none.
// Code goes by Kind alone. The other fields are for people, and may be published.
type Reason struct {
	Kind ReasonKind
	// Message says what is the case.
	Message string
	// Until names the event that ends it, and Remedy says what a person can do. Either may be empty.
	Until  string
	Remedy string
	// Since is zero if it is not known.
	Since time.Time
}

// ReasonKind is the class of a Reason.
type ReasonKind string

// The kinds of Hold.
const (
	// NotAdopted is a first-seen node that differs from its config.
	NotAdopted ReasonKind = "NotAdopted"
	// UnreadableStamp is a first-seen node whose stamp is damaged, or from a newer Simmer.
	UnreadableStamp ReasonKind = "UnreadableStamp"
	// LacksFirstBoot is a first-seen node that was provisioned with other first-boot settings, and cannot be replaced.
	LacksFirstBoot ReasonKind = "LacksFirstBoot"
	// AmbiguousPool is a node that several pools select, or that has left its pool in the middle of a change.
	AmbiguousPool ReasonKind = "AmbiguousPool"
	// MissingSecret is a node whose pool has a secret that this reconciler cannot read, or no longer defines.
	MissingSecret ReasonKind = "MissingSecret"
	// MissingValue is a node whose config uses a name from nodeVars that has no value for it.
	MissingValue ReasonKind = "MissingValue"
	// HeldByOthers is a hold, pause or lock that a person or another tool has set.
	HeldByOthers ReasonKind = "HeldByOthers"
	// OwnedByOthers is a node or object that another installation or tool manages.
	OwnedByOthers ReasonKind = "OwnedByOthers"
	// AgentUnavailable is a node whose agent has not reported, or cannot take a change.
	AgentUnavailable ReasonKind = "AgentUnavailable"
	// DrainBlocked is a node whose pods cannot be evicted.
	DrainBlocked ReasonKind = "DrainBlocked"
	// UpdateLocked is a node whose kernel arguments cannot change until it has booted a staged OS update.
	UpdateLocked ReasonKind = "UpdateLocked"
	// TooManyUnhealthy is an unhealthy node that is not replaced, because so many others are unhealthy too.
	TooManyUnhealthy ReasonKind = "TooManyUnhealthy"
	// ReplacementBlocked is a node whose replacement cannot begin or go on.
	ReplacementBlocked ReasonKind = "ReplacementBlocked"
)

// The kinds of Down.
const (
	NotReady ReasonKind = "NotReady"
	Cordoned ReasonKind = "Cordoned"
	// RebootedByOthers is a node that something else is rebooting, with a loan or under a lock of its own.
	RebootedByOthers ReasonKind = "RebootedByOthers"
	// NoMachine is a node that is being deleted, is gone, or has yet to appear.
	NoMachine ReasonKind = "NoMachine"
)

// The kinds of Stuck. ReplacementBlocked and NoMachine are among them too.
const (
	// Unreadable is a target whose state cannot be read.
	Unreadable ReasonKind = "Unreadable"
	// Degraded is a target whose change can neither be finished nor undone.
	Degraded ReasonKind = "Degraded"
)

// IsSet is false for the zero Reason.
func (r Reason) IsSet() bool { return r.Kind != "" }

// String gives the reason as plans, notes and logs show it; "" for the zero Reason.
func (r Reason) String() string {
	text := r.Message
	if r.Until != "" {
		text += ", until " + r.Until
	}
	if r.Remedy != "" {
		text += "; " + r.Remedy
	}
	return text
}

// Prefixed returns the reason with words put before its message. The zero Reason stays as it is.
func (r Reason) Prefixed(words string) Reason {
	if r.IsSet() {
		r.Message = words + r.Message
	}
	return r
}

// Enumerate lists the first few names, and counts the rest.
func Enumerate(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
