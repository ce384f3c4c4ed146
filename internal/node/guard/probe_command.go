package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

const (
	// commandFile goes with the rest of the change's working files.
	commandFile    = machine.StateDir + "/work/guard.command"
	commandVersion = 1
)

// neededVariable matches the variables that Simmer needs to reach a repository. No other is written to disk.
var neededVariable = regexp.MustCompile(
	`^(SIMMER_\w+|GIT_\w+|SSL_CERT_\w+|SOPS_AGE_KEY_FILE|SSH_AUTH_SOCK|HOME|PATH|(?i:\w+_proxy))=`)

// WithheldKeyVariable is set in the place of SOPS_AGE_KEY, which is passed to no probe and written to no disk.
const WithheldKeyVariable = "SIMMER_AGE_KEY_WITHHELD"

// Command is how a process of `simmer run` was started.
type Command struct {
	// Program is the path by which it was called, which may lead to another binary by now.
	Program     string   `json:"program"`
	Arguments   []string `json:"arguments"`
	Environment []string `json:"environment"`
	Dir         string   `json:"dir"`
}

// OwnCommand returns the Command of this process.
func OwnCommand() (Command, error) {
	program, err := exec.LookPath(os.Args[0])
	if err != nil {
		program, err = os.Executable()
	}
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return Command{}, fmt.Errorf("finding Simmer's own binary: %w", err)
	}
	// If the folder is gone, no relative path can be in use, and any other will do.
	dir, _ := os.Getwd()
	return Command{Program: program, Arguments: os.Args[1:], Environment: os.Environ(), Dir: dir}, nil
}

func (c Command) getenv(name string) string {
	for _, setting := range c.Environment {
		if value, found := strings.CutPrefix(setting, name+"="); found {
			return value
		}
	}
	return ""
}

// storedCommand is what the guard needs to probe in the place of a process that has ended.
type storedCommand struct {
	Version int           `json:"version"`
	Command Command       `json:"command"`
	Timeout time.Duration `json:"timeout"`
}

func (h *Host) storeCommand() error {
	stored := storedCommand{Version: commandVersion, Command: h.command, Timeout: h.options.Timeout}
	stored.Command.Environment = slices.DeleteFunc(slices.Clone(h.command.Environment), func(setting string) bool {
		return !neededVariable.MatchString(setting)
	})
	file, err := rootfs.Resolve(h.fs, commandFile)
	if err != nil {
		return err
	}
	return h.fs.Put(file, rootfs.ModeOnly(0o600), func(w io.Writer) error { return json.NewEncoder(w).Encode(stored) })
}

func (h *Host) readCommand() (storedCommand, error) {
	file, err := rootfs.Resolve(h.fs, commandFile)
	if err != nil {
		return storedCommand{}, err
	}
	data, err := h.fs.ReadFile(file)
	if err != nil {
		return storedCommand{}, err
	}
	return format.DecodeJSON[storedCommand](commandFile, data, commandVersion)
}

// commandAsItCanRun replaces a binary or a working folder that is gone, as one under /tmp is after a boot.
// If the change itself has taken it away, the probe must fail as the next run would.
func (h *Host) commandAsItCanRun() (Command, error) {
	change, err := machine.New(machine.Options{Root: h.options.Root, System: h.options.System}).ChangeInFlight()
	if err != nil {
		return Command{}, err
	}
	command := h.command
	if h.isGoneByItself(command.Program, change.Paths) {
		command.Program = filepath.Join(h.options.Root, BinDir(h.fs), programName)
	}
	if h.isGoneByItself(command.Dir, change.Paths) {
		command.Dir = "/"
	}
	return command, nil
}

// isGoneByItself reports whether a path is missing, and no path that was written is on the way to it.
func (h *Host) isGoneByItself(name string, written []string) bool {
	if _, err := os.Stat(filepath.Join(h.options.Root, name)); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	for _, resolve := range []func(rootfs.Tree, string) (string, error){rootfs.Resolve, rootfs.Follow} {
		resolved, err := resolve(h.fs, name)
		leadsThere := func(path string) bool { return strings.HasPrefix(resolved+"/", path+"/") }
		if err != nil || slices.ContainsFunc(written, leadsThere) {
			return false
		}
	}
	return true
}

// commandProber probes by running a command again. It is for a Simmer that is not simmer.service.
type commandProber struct {
	command    Command
	resultFile string
}

func (p commandProber) run(ctx context.Context) (ending string) {
	probe := exec.CommandContext(ctx, p.command.Program, p.command.Arguments...)
	probe.Dir = p.command.Dir
	probe.Env = append(slices.Clone(p.command.Environment), ProbeVariable+"="+p.resultFile)
	probe.Stderr = os.Stderr
	err := probe.Run()
	if withPath, found := errors.AsType[*fs.PathError](err); found {
		err = withPath.Err
	}
	if err != nil {
		return "did not start: " + err.Error()
	}
	return "exits as soon as it starts"
}

func (commandProber) fault(ending string) error {
	return machine.ConfigError{Err: fmt.Errorf("it kept Simmer from starting: `simmer run` %s", ending)}
}

func (commandProber) close() {}
