package machine

import (
	"cmp"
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

// task is an action to run. An implied one is not in the plan, but follows from it.
type task struct {
	disruption.Action
	implied bool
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

func (j *journal) unit(name string) touchedUnit {
	if i := slices.IndexFunc(j.Units, func(u touchedUnit) bool { return u.Name == name }); i >= 0 {
		return j.Units[i]
	}
	return touchedUnit{}
}

// forwardTasks returns what runs after the new config is written. Drain is left out, since it runs before.
func (j *journal) forwardTasks() []task {
	return j.ordered(j.planned(func(a disruption.Action) bool { return a.Type != disruption.Drain }))
}

// backTasks undoes what has happened to running services. acted is set if any
// action had started, and booted if the machine has booted on the new config.
func (j *journal) backTasks(acted, booted bool) []task {
	tasks := j.planned(func(a disruption.Action) bool { return booted || acted && a.Type != disruption.Reboot })
	if booted && j.reboots() {
		return j.ordered(tasks)
	}
	for _, unit := range j.Units {
		actedOn := slices.ContainsFunc(tasks, func(t task) bool { return t.Unit == unit.Name })
		if unit.Removed && unit.Ran && !actedOn && !node.IsSimmerUnit(unit.Name) {
			tasks = append(tasks, task{disruption.Action{Type: disruption.Restart, Unit: unit.Name}, true})
		}
	}
	return j.ordered(tasks)
}

func (j *journal) planned(pick func(disruption.Action) bool) []task {
	var tasks []task
	for _, action := range j.Assignment.Actions {
		again := action.Type == disruption.Reboot && slices.Contains(tasks, task{Action: action})
		if action.Type != disruption.None && pick(action) && !again {
			tasks = append(tasks, task{Action: action})
		}
	}
	return tasks
}

// ordered puts last what can end this process, and sees to it that systemd has
// read changed unit files before it acts on a unit.
func (j *journal) ordered(tasks []task) []task {
	rank := func(t task) int {
		switch {
		case t.Type == disruption.Restart && t.Unit == "kubelet.service":
			return 1
		case t.Type == disruption.Restart && node.IsSimmerUnit(t.Unit):
			return 2
		case t.Type == disruption.Reboot:
			return 3
		default:
			return 0
		}
	}
	slices.SortStableFunc(tasks, func(a, b task) int { return cmp.Compare(rank(a), rank(b)) })

	first := slices.IndexFunc(tasks, func(t task) bool { return t.Type != disruption.Drain })
	needed := slices.ContainsFunc(j.Units, func(u touchedUnit) bool { return u.Removed })
	if first >= 0 {
		needed = tasks[first].Unit != ""
	}
	if needed && touchesUnitFiles(j.Edits) {
		return slices.Insert(tasks, 0, task{disruption.Action{Type: disruption.DaemonReload}, true})
	}
	return tasks
}
