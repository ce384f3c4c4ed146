package machine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// statusSize is the room that each copy of the status takes from the start.
const statusSize = 32 << 10

// status is how far the change in flight has come, and how the last one ended.
// It is written in place, to two files in turn: that needs no free space, and a
// torn write leaves the other copy.
type status struct {
	versioned
	Sequence int           `json:"sequence"`
	Group    string        `json:"group,omitempty"`
	Failure  *node.Failure `json:"failure,omitempty"`
	Requests node.Requests `json:"requests,omitzero"`
	Work     *progress     `json:"work,omitempty"`
	// FailedOSUpdate is as Failed in node.OSStatus.
	FailedOSUpdate *node.OSUpdate `json:"failedOSUpdate,omitempty"`
	// UnconfirmedOSUpdate is one that has neither failed nor succeeded yet.
	UnconfirmedOSUpdate *unconfirmedOSUpdate `json:"unconfirmedOSUpdate,omitempty"`
}

// phase is the next thing to do. Each can be done again from its start.
type phase string

const (
	phaseCheck    phase = "check"    // nothing on the machine has changed
	phaseAccounts phase = "accounts" // stop units, and change accounts
	phaseWrite    phase = "write"
	phaseAct      phase = "act"
	phaseVerify   phase = "verify"
	phaseCommit   phase = "commit"

	phaseUndo       phase = "undo"
	phaseActBack    phase = "actBack"
	phaseVerifyBack phase = "verifyBack"
	phaseClose      phase = "close" // clear up after a change that did not happen
)

// progress is the part of the journal that changes.
type progress struct {
	node.Work
	Phase    phase         `json:"phase"`
	Revision string        `json:"revision"`
	Requests node.Requests `json:"requests,omitzero"`
	// Archive names the change's part of the archive. Older statuses go by Since.
	Archive string `json:"archive,omitempty"`
	// Stashes are the directories that hold staged and replaced paths.
	Stashes []string `json:"stashes,omitempty"`
	// OSUpdate is the assignment's, or one that was unconfirmed. It is needed after the journal is gone.
	OSUpdate *node.OSUpdate `json:"osUpdate,omitempty"`

	// Wrote, SetArguments and Acted are set before the first of each, for the rollback.
	Wrote        bool `json:"wrote,omitempty"`
	SetArguments bool `json:"setArguments,omitempty"`
	Acted        bool `json:"acted,omitempty"`
	// Sysctls are the values that kernel parameters had before the change set them, for the rollback.
	Sysctls map[string]string `json:"sysctls,omitempty"`
	// Guarded is set before the guard is armed, and Unconfirmed if that is why the change is undone.
	Guarded     bool `json:"guarded,omitempty"`
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Postponed is set if the change is undone only to wait for an OS update, so that it has not failed.
	Postponed bool `json:"postponed,omitempty"`
	// Host takes the place of Guarded on a host.
	Host *hostProgress `json:"host,omitempty"`
	// FirstBoot is the boot of the first write; WholeBoot that in which the disk
	// last became whole. Only a boot after that one has the whole config.
	FirstBoot string `json:"firstBoot,omitempty"`
	WholeBoot string `json:"wholeBoot,omitempty"`

	// Done counts the finished tasks of this direction; Task is about the next.
	Done int     `json:"done,omitempty"`
	Task attempt `json:"task,omitzero"`
	// Jobs is about the tasks of this phase.
	Jobs jobTimes `json:"jobs,omitzero"`
	// Begun counts the forward tasks that have been begun.
	Begun int `json:"begun,omitempty"`
	// Managers are the UIDs of the users whose systemd the change has started.
	Managers []int `json:"managers,omitempty"`

	// Cause is why the change is undone; RollbackError what went wrong in undoing it.
	Cause         string              `json:"cause,omitempty"`
	RollbackError string              `json:"setback,omitempty"`
	Owed          []disruption.Action `json:"owed,omitempty"`
	// Succeeded counts the forward tasks that had taken effect when the change failed.
	Succeeded int `json:"succeeded,omitempty"`
	// Remarks are faults of the rollback that do not by themselves degrade the node.
	Remarks []string `json:"remarks,omitempty"`
}

// beforeFirstTask reports whether no task of this direction has been started yet.
func (p *progress) beforeFirstTask() bool { return p.Done == 0 && p.Task.Count == 0 }

func (p *progress) finishTask() {
	p.Done++
	p.Task = attempt{}
}

// attempt is what a resume needs to tell whether a task has run.
type attempt struct {
	Count int `json:"count,omitempty"`
	// Invocation is the unit's before the restart.
	Invocation string `json:"invocation,omitempty"`
	// Boot is that in which a reboot was asked for; Accepted when the system agreed.
	Boot     string    `json:"boot,omitempty"`
	Accepted time.Time `json:"accepted,omitzero"`
}

func (s *store) statusFile(sequence int) string { return s.path(fmt.Sprint("status.", sequence%2)) }

func checksum(line []byte) []byte { return fmt.Appendf(nil, "%08x", crc32.ChecksumIEEE(line)) }

// readStatus returns the newer of the copies that are whole.
func (s *store) readStatus() (status, error) {
	// A writer can tear first one copy and then the other under a slow reader.
	const tries = 5
	for range tries {
		var newest status
		torn := 0
		for sequence := range 2 {
			name := s.statusFile(sequence)
			data, err := s.fs.ReadFile(name)
			if rootfs.IsAbsent(err) {
				continue
			}
			if err != nil {
				return status{}, err
			}
			lines := bytes.SplitN(data, []byte("\n"), 3)
			if len(lines) < 3 || !bytes.Equal(lines[1], checksum(lines[0])) {
				torn++
				continue
			}
			whole, err := decode[status](name, lines[0], statusWayOut)
			if err != nil {
				return status{}, err
			}
			if whole.Sequence > newest.Sequence {
				newest = *whole
			}
		}
		if torn < 2 {
			return newest, nil
		}
	}
	return status{}, damaged(s.statusFile(0), statusWayOut)
}

func encodeStatus(st status) ([]byte, error) {
	st.Version = formatVersion
	line, err := json.Marshal(st)
	return fmt.Appendf(nil, "%s\n%s\n", line, checksum(line)), err
}

// reserveStatus makes both copies, so that no later write needs space.
func (s *store) reserveStatus() error {
	data, err := encodeStatus(status{})
	if err != nil {
		return err
	}
	for sequence := range 2 {
		if _, err := s.putOnce(fmt.Sprint("status.", sequence), func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "%-*s", statusSize, data)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) writeStatus(st *status) error {
	st.Sequence++
	data, err := encodeStatus(*st)
	if err == nil {
		// Padding to a whole page wipes the end of a longer record.
		const page = 4 << 10
		data = fmt.Appendf(nil, "%-*s", (len(data)/page+1)*page, data)
		err = s.fs.Overwrite(s.statusFile(st.Sequence), data)
	}
	if rootfs.IsAbsent(err) {
		// Somebody has deleted this copy.
		if err = s.reserveStatus(); err == nil {
			err = s.fs.Overwrite(s.statusFile(st.Sequence), data)
		}
	}
	if err != nil {
		st.Sequence--
	}
	return err
}
