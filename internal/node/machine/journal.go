package machine

import (
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// journal is all that a change will do. It is on disk before the first write;
// progress says how much of it is done.
type journal struct {
	versioned
	Assignment node.Assignment `json:"assignment"`
	Edits      []edit          `json:"edits,omitempty"`
	Groups     []groupChange   `json:"groups,omitempty"`
	Users      []userChange    `json:"users,omitempty"`
	Kernel     kernelChange    `json:"kernel,omitzero"`
	Units      []touchedUnit   `json:"units,omitempty"`
	// Templates are those that the change writes. Their instances count as written too.
	Templates []touchedUnit `json:"templates,omitempty"`
	// Pulls are the images that could not be pulled before the change's files were in place.
	Pulls []imagePull `json:"pulls,omitempty"`
	// OtherServices are the other services whose health counts after a reboot.
	OtherServices []otherService `json:"bystanders,omitempty"`
	// UsersServices are the same for each user who lingers.
	UsersServices map[string][]string `json:"usersServices,omitempty"`
	// InPlace are the units whose restart would come last, but keeps its place because a later action follows from it.
	InPlace []string `json:"inPlace,omitempty"`
	// ConfirmsOSUpdate is set if the change decides on an update that an earlier one has booted.
	ConfirmsOSUpdate bool `json:"confirmsOSUpdate,omitempty"`
	// NewHomes are the resolved homes that creating a user makes, by its name.
	NewHomes map[string]string `json:"newHomes,omitempty"`
	// Archived are the paths whose old bytes go to the archive.
	Archived []string `json:"archived,omitempty"`
	// Left are the files that stay although their entries go.
	Left []string `json:"left,omitempty"`
	// Originals go into the next state.
	Originals struct {
		Accounts accountOriginals `json:"accounts,omitzero"`
		Kernel   kernelOriginals  `json:"kernel,omitzero"`
	} `json:"originals,omitzero"`
}

func (journal) newestVersion() int { return journalVersion2 }

// neededVersion is the lowest that can hold the journal, so that a change which brings an older Simmer can be finished
// by that one. If it cannot, the guard rolls the change back.
func (j *journal) neededVersion() int {
	isUsers := func(unit touchedUnit) bool { return unit.User != "" }
	hasNewActions := slices.ContainsFunc(j.Assignment.Actions, disruption.Action.NeedsVersion2)
	if hasNewActions || slices.ContainsFunc(j.Units, isUsers) || len(j.InPlace) > 0 {
		return journalVersion2
	}
	return formatVersion
}

func (j *journal) has(action disruption.ActionType) bool {
	return slices.Contains(j.Assignment.Actions, disruption.Action{Type: action})
}

func (j *journal) reboots() bool { return j.has(disruption.Reboot) }

// onlyRecordsConfig reports whether there is nothing to write, run or verify.
// A new machine that has nothing to write is given the action None, since it must still pass its checks and soak.
func (j *journal) onlyRecordsConfig() bool {
	hasActions := len(j.forwardTasks()) > 0 || j.has(disruption.Drain) || j.has(disruption.None)
	return len(j.Assignment.Write) == 0 && !hasActions
}

func (j *journal) changesAccounts() bool { return len(j.Users)+len(j.Groups) > 0 }

func (j *journal) unit(id unitID) touchedUnit {
	if i := slices.IndexFunc(j.Units, func(u touchedUnit) bool { return u.id() == id }); i >= 0 {
		return j.Units[i]
	}
	return touchedUnit{User: id.user, Name: id.name}
}
