//go:build linux

package twin

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// moves counts how often systemd has started and stopped a unit. A restart is one of each.
type moves struct{ starts, stops int }

// jobEntry is what systemd logs about a job.
type jobEntry struct {
	Unit     string `json:"UNIT"`
	UserUnit string `json:"USER_UNIT"`
	UID      string `json:"_UID"`
	Type     string `json:"JOB_TYPE"`
	Result   string `json:"JOB_RESULT"`
	Message  string `json:"MESSAGE"`
}

// movesSince reads from the journal what the system's and the users' systemd have done.
func (m *machine) movesSince(start time.Time, users map[string]int) map[unitID]moves {
	names := map[string]string{}
	for name, uid := range users {
		names[strconv.Itoa(uid)] = name
	}
	m.MustRun("journalctl", "--sync")
	since := fmt.Sprintf("--since=@%d.%06d", start.Unix(), start.Nanosecond()/1000)
	all := map[unitID]moves{}
	for line := range strings.Lines(m.MustRun("journalctl", "--output=json", since, "JOB_RESULT=done", "JOB_RESULT=failed")) {
		var entry jobEntry
		require.NoError(m.t, json.Unmarshal([]byte(line), &entry))
		id := unitOf(names[entry.UID], entry.Unit+entry.UserUnit)
		// A start that a condition prevents is logged as done.
		wasSkipped := strings.Contains(entry.Message, "skipped")
		if wasSkipped || isBeyondConfigs(string(id)) || !slices.Contains(unitPatterns, "*"+path.Ext(string(id))) {
			continue
		}
		counted := all[id]
		switch entry.Type {
		case "start":
			counted.starts++
		case "stop", "restart":
			counted.stops++
		default:
			continue
		}
		all[id] = counted
	}
	return all
}
