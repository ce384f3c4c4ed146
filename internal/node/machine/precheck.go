package machine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

const (
	// dryRunTimeout is for a tool that only reads its config.
	dryRunTimeout = 2 * time.Minute
	// mostFaults is how many of a tool's faults a cause names.
	mostFaults = 3
)

// errUnchecked means that a tool gave no verdict, which is no fault of the config.
var errUnchecked = errors.New("the tool could not check the files")

// prechecker has the machine's own tools check the staged files before anything is replaced. A tool sees the machine
// as it will be, so it finds included files, host keys and drop-ins at their real paths.
type prechecker struct{ *change }

// dryRun runs a tool that changes nothing. It returns ErrNoTool, errUnchecked, or the context's error.
func (pc prechecker) dryRun(ctx context.Context, run ToolRun) (ToolOutput, error) {
	run.Timeout = dryRunTimeout
	output, err := pc.system.RunTool(ctx, run)
	// Only SELinux keeps root from a file. For a user, the generator can skip a file or a folder and still succeed.
	isUserDenied := run.As != nil && strings.Contains(output.Stderr, ": permission denied")
	if err == nil && (isUserDenied || output.Failed && wasDeniedAFile(output.Stderr)) {
		err = errors.New("it was denied access to a file")
	}
	switch {
	case ctx.Err() != nil:
		return ToolOutput{}, ctx.Err()
	case err == nil, errors.Is(err, ErrNoTool):
		return output, err
	}
	pc.log.Warn("going on without a check of the staged files", "tool", run.Program, "error", err)
	return ToolOutput{}, errUnchecked
}

// gaveNoVerdict reports whether an error of dryRun only means that the change goes on without that check.
func gaveNoVerdict(err error) bool { return errors.Is(err, ErrNoTool) || errors.Is(err, errUnchecked) }

// blame returns those of a tool's faults that are the change's doing: any in a file that it writes, and any that is
// new. A tool that had stopped early before may only now reach a fault that is old, so there being new is not enough.
func blame(before, after []toolFault, stoppedEarly bool, in *toolInputs) []toolFault {
	return slices.DeleteFunc(slices.Clone(after), func(fault toolFault) bool {
		isNew := !stoppedEarly && !slices.Contains(before, fault)
		return !isNew && !in.files[fault.file].written
	})
}

// faultsAlone tests each written file by itself, since a fault that the machine had before can hide the change's own.
func faultsAlone(in *toolInputs, test func(name string) ([]toolFault, error)) ([]toolFault, error) {
	var faults []toolFault
	for _, name := range slices.Sorted(maps.Keys(in.files)) {
		if !in.files[name].written {
			continue
		}
		found, err := test(name)
		if err != nil {
			return nil, err
		}
		faults = append(faults, slices.DeleteFunc(found, func(fault toolFault) bool { return fault.file != name })...)
	}
	return faults, nil
}

// refusal turns a tool's faults into a cause, and logs them in more detail. It is nil if there are none.
func (pc prechecker) refusal(tool string, faults []toolFault, in *toolInputs) error {
	if len(faults) == 0 {
		return nil
	}
	values := in.values()
	var causes []string
	for i, fault := range faults {
		said := redact.Echoes(withoutQuotedLines(fault.message), values, nil)
		pc.log.Error("a tool found a fault", "tool", tool, "file", fault.file, "line", fault.line,
			"output", pc.redactor.maskOutput(disruption.Check{Command: []string{tool}}, said))
		if i < mostFaults {
			causes = append(causes, fault.publishable(values))
		}
	}
	if more := len(faults) - mostFaults; more > 0 {
		causes = append(causes, fmt.Sprintf("and %d more, which Simmer's log on the node has", more))
	}
	return fmt.Errorf("%s says: %s", tool, strings.Join(causes, "; "))
}
