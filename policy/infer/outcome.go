package infer

import (
	"cmp"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// cause is a fact of the config, as in "web.service mounts /etc/web".
type cause struct {
	what string
	at   diag.Position
	// names, if set, is a path that is named by the file which what is about.
	names string
}

func (c cause) String() string {
	if c.names == "" {
		return c.what
	}
	return c.what + ", which names " + c.names
}

// line gives the cause with a remark and its place.
func (c cause) line(remark string) string {
	if c.at.File == "" {
		return c.String() + remark
	}
	return c.String() + remark + " (" + c.at.FileLine() + ")"
}

// outcome is the heaviest action that something calls for, with the reason. The zero value means that nothing is known.
type outcome struct {
	action disruption.Action
	cause
	// remark goes on from the cause, as in ", and it may reboot the machine".
	remark string
	// indirect is set if the remark tells of another unit than the cause does.
	indirect bool
	// readerIsMasked is set if the table of the OS's files has named a unit that the config masks.
	readerIsMasked bool
	notInEffect    string
}

func only(action disruption.ActionType, why cause, remark string) outcome {
	return outcome{action: disruption.Action{Type: action}, cause: why, remark: remark}
}

func (o outcome) why() string { return o.line(o.remark) }

func (o outcome) isKnown() bool { return o.action.Type != "" }

func (o outcome) level() disruption.Level {
	if !o.isKnown() {
		return disruption.LevelUnchanged
	}
	return o.action.Level()
}

// or returns the heavier of two outcomes, or else the first.
func (o outcome) or(other outcome) outcome {
	notInEffect := cmp.Or(o.notInEffect, other.notInEffect)
	if other.level().Above(o.level()) {
		o = other
	}
	o.notInEffect = notInEffect
	return o
}

// leadingTo takes in what follows from the outcome for other units, and keeps its own cause.
func (o outcome) leadingTo(further outcome) outcome {
	if !further.level().Above(o.level()) {
		return o.or(further)
	}
	o.action = further.action
	o.notInEffect = cmp.Or(o.notInEffect, further.notInEffect)
	// Of a long chain, only the two ends are told.
	o.remark = further.remark
	if !further.indirect {
		o.remark = "; " + further.String() + further.remark
	}
	o.indirect = true
	return o
}
