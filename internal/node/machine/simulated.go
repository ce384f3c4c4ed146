package machine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/internal/text/utf"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

const (
	actionsFile    = "actions.log"
	failFile       = "fail"
	simulationFile = "simulated.json"
)

// Simulated is the System of the sandbox node in dir, whose files are in dir/root.
// It runs nothing: actions are appended to dir/actions.log, and fail if dir/fail
// lists them. It works without root.
func Simulated(dir string) System {
	s := &simulated{dir: dir, privileged: sync.OnceValue(canChown)}
	s.simulatedUnits = simulatedUnits{node: s, users: []string{""}}
	return s
}

type simulated struct {
	simulatedUnits
	dir        string
	privileged func() bool
}

// simulation is what a sandbox node has besides its files.
type simulation struct {
	versioned
	// The node is in Boot once the log has the size BootAt, and before that in
	// EarlierBoot. So a reboot and its line in the log are one step.
	Boot        string   `json:"boot,omitempty"`
	EarlierBoot string   `json:"earlierBoot,omitempty"`
	BootAt      int      `json:"bootAt,omitempty"`
	Arguments   []string `json:"kernelArguments,omitempty"`
	// A nil account has been deleted.
	Users  map[string]*User  `json:"users,omitempty"`
	Groups map[string]*Group `json:"groups,omitempty"`
}

// read gives nothing for a file that is not there.
func (s *simulated) read(name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return string(data), err
}

func (s *simulated) load() (*simulation, error) {
	text, err := s.read(simulationFile)
	if err != nil || text == "" {
		return &simulation{versioned: versioned{formatVersion}}, err
	}
	const wayOut = "delete it to have the sandbox node lose its accounts and kernel arguments"
	return decode[simulation](filepath.Join(s.dir, simulationFile), []byte(text), wayOut)
}

func (s *simulated) update(change func(*simulation)) error {
	sim, err := s.load()
	if err != nil {
		return err
	}
	change(sim)
	return (&rootfs.FS{Root: s.dir}).Put("/"+simulationFile, rootfs.ModeOnly(0o600), func(w io.Writer) error {
		return json.NewEncoder(w).Encode(sim)
	})
}

func (s *simulated) BootID(context.Context) (string, error) {
	sim, err := s.load()
	if err != nil {
		return "", err
	}
	log, err := s.read(actionsFile)
	if len(log) < sim.BootAt {
		return "boot" + sim.EarlierBoot, err
	}
	return "boot" + sim.Boot, err
}

func (s *simulated) fails(action disruption.Action) (bool, error) {
	listed, err := s.read(failFile)
	for line := range strings.Lines(string(utf.Decode([]byte(listed)))) {
		if strings.Join(strings.Fields(line), " ") == action.String() {
			return true, err
		}
	}
	return false, err
}

func (s *simulated) Announce(ctx context.Context, action disruption.Action) error {
	fails, err := s.fails(action)
	if err != nil {
		return err
	}
	line := action.String() + "\n"
	if err := s.prepareLine(ctx, line, action.Type == disruption.Reboot && !fails); err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(s.dir, actionsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = log.WriteString(line)
	if err = errors.Join(err, log.Close()); err == nil && fails {
		return fmt.Errorf("the node's file %q lists it", failFile)
	}
	return err
}

// prepareLine arranges for the boot ID to change with the next line of the log
// if that is a reboot, and else to stay, also if the log has been emptied.
func (s *simulated) prepareLine(ctx context.Context, line string, reboots bool) error {
	boot, errBoot := s.BootID(ctx)
	log, errLog := s.read(actionsFile)
	sim, errLoad := s.load()
	if err := errors.Join(errBoot, errLog, errLoad); err != nil || !reboots && len(log) >= sim.BootAt {
		return err
	}
	return s.update(func(sim *simulation) {
		sim.Boot = strings.TrimPrefix(boot, "boot")
		sim.BootAt = 0
		if reboots {
			sim.EarlierBoot = sim.Boot
			sim.Boot = rand.Text()
			sim.BootAt = len(log) + len(line)
		}
	})
}

// UserManager returns a systemd that runs as little as the system's does.
func (s *simulated) UserManager(user User) Units {
	return simulatedUnits{node: s, users: []string{user.Name, strconv.Itoa(user.UID)}}
}

func (*simulated) LoggedIn(context.Context, int) (bool, error) { return false, nil }

func (*simulated) Monotonic() time.Duration { return 0 }
func (*simulated) RunTool(context.Context, ToolRun) (ToolOutput, error) {
	return ToolOutput{}, ErrNoTool
}
func (*simulated) Drain(context.Context) error                                { return nil }
func (*simulated) RunCheck(context.Context, disruption.Check) (string, error) { return "", nil }
func (*simulated) Label(context.Context, *os.File, string, string) error      { return nil }

func (*simulated) KeepCustomLabel(context.Context, *os.File, string, string) error { return nil }

func (s *simulated) RunningArguments(ctx context.Context) ([]string, error) {
	return s.StagedArguments(ctx)
}

func (s *simulated) StagedArguments(context.Context) ([]string, error) {
	sim, err := s.load()
	if err != nil {
		return nil, err
	}
	return sim.Arguments, nil
}

func (s *simulated) SetArguments(_ context.Context, remove, add []string) error {
	return s.update(func(sim *simulation) { sim.Arguments = append(without(sim.Arguments, remove), add...) })
}

func (s *simulated) Privileged() bool { return s.privileged() }

// canChown tries it on a pipe, since root in a container may lack the right or the IDs.
func canChown() bool {
	if os.Geteuid() != 0 {
		return false
	}
	r, w, err := os.Pipe()
	if err != nil {
		return false
	}
	defer r.Close()
	defer w.Close()
	return w.Chown(lastSimulatedID, lastSimulatedID) == nil
}
