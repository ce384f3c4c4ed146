package machine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

const sudoersFile = "/etc/sudoers"

var (
	sudoersInclude = regexp.MustCompile(`(?m)^[ \t]*[@#]include(dir)?[ \t]+(\S.*)$`)
	sudoersPlace   = regexp.MustCompile(`^(?:visudo: )?(/[^:]*):(\d+):?(?:\d+:)? (.*)$`)
	// oldSudoersPlace is how sudo words a fault before version 1.9.3.
	oldSudoersPlace = regexp.MustCompile(`^>>> (/[^:]*): (.*) near line (\d+) <<<$`)
	// sudoersWarning matches what does not keep sudo from working.
	sudoersWarning = regexp.MustCompile(`referenced but not defined|unused \w+_Alias|cycle in \w+_Alias`)
	defaultsFault  = regexp.MustCompile(`defaults entry|option "|value specified for|values for "`)
)

// checkSudoers runs `visudo -c` if the change concerns sudo's rules.
func (pc prechecker) checkSudoers(ctx context.Context, planned *view) error {
	var dirs []string
	in := findInputs(planned, pc.journal.Edits, func(in *toolInputs) { dirs = readSudoers(in, sudoersFile) })
	staged := in.staged(pc.journal.Edits)
	editsDir := slices.ContainsFunc(dirs, func(dir string) bool {
		resolved, _ := in.visit(dir)
		return in.edited[resolved]
	})
	if len(staged) == 0 && !editsDir {
		return nil
	}
	faults, err := pc.newSudoersFaults(ctx, in, staged)
	switch {
	case err != nil && !gaveNoVerdict(err):
		return err
	case len(faults) > 0:
		return pc.refusal("visudo -c", faults, in)
	case errors.Is(err, ErrNoTool), !pc.system.Privileged():
		return nil
	}
	return checkSudoersAccess(in, dirs)
}

// checkSudoersAccess fails if sudo would not trust a file or an included directory that the change edits. `visudo -f`
// does not look at owners and modes.
func checkSudoersAccess(in *toolInputs, dirs []string) error {
	const groupWrite, otherWrite = 0o020, 0o002
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(in.files)), dirs) {
		resolved, kind := in.visit(name)
		isEdited := in.files[name].written || in.edited[resolved]
		if !isEdited || kind == rootfs.Absent {
			continue
		}
		found, err := in.view.at(resolved)
		switch {
		case err != nil:
			return err
		case found.UID != 0:
			return fmt.Errorf("sudo would refuse %s, since root does not own it; give it to root", name)
		case found.Mode&otherWrite != 0, found.Mode&groupWrite != 0 && found.GID != 0:
			return fmt.Errorf("sudo would refuse %s, since others than root can write to it; change its mode", name)
		}
	}
	return nil
}

func (pc prechecker) newSudoersFaults(ctx context.Context, in *toolInputs, staged []StagedPath) ([]toolFault, error) {
	test := func(name string, paths []StagedPath) ([]toolFault, error) {
		// Without -f, visudo also insists on the mode 0440, which sudo itself does not.
		output, err := pc.dryRun(ctx, ToolRun{Program: "visudo", Args: []string{"-c", "-f", name}, Staged: paths})
		if err != nil || !output.Failed {
			return nil, err
		}
		return sudoersFaults(output.Stderr+output.Stdout, in), nil
	}
	after, err := test(sudoersFile, staged)
	if err != nil || len(after) == 0 {
		return nil, err
	}
	before, err := test(sudoersFile, nil)
	if err != nil {
		return nil, err
	}
	// visudo goes on after a line that it cannot parse, but then does not look at the Defaults of any file.
	faults := slices.DeleteFunc(blame(before, after, false, in), func(fault toolFault) bool {
		return len(before) > 0 && defaultsFault.MatchString(fault.message) && !in.files[fault.file].written
	})
	if len(faults) > 0 {
		return faults, nil
	}
	return faultsAlone(in, func(name string) ([]toolFault, error) { return test(name, staged) })
}

// sudoersFaults leaves out the lines that visudo repeats from the files.
func sudoersFaults(output string, in *toolInputs) []toolFault {
	var faults []toolFault
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		place := sudoersPlace.FindStringSubmatch(line)
		oldPlace := oldSudoersPlace.FindStringSubmatch(line)
		switch {
		case sudoersWarning.MatchString(line):
		case place != nil && in.visitedFile(place[1]):
			faults = append(faults, toolFault{file: path.Clean(place[1]), line: place[2], message: place[3]})
		case oldPlace != nil:
			faults = append(faults, toolFault{file: path.Clean(oldPlace[1]), line: oldPlace[3], message: oldPlace[2]})
		case strings.HasPrefix(line, "visudo: "):
			faults = append(faults, toolFault{message: "an included file: " + strings.TrimPrefix(line, "visudo: ")})
		}
	}
	if len(faults) == 0 {
		return []toolFault{{message: "the rules are not valid"}}
	}
	return faults
}

// readSudoers reads a file and those that it includes, and returns the included directories.
func readSudoers(in *toolInputs, name string) (dirs []string) {
	for _, include := range sudoersInclude.FindAllStringSubmatch(in.read(name), -1) {
		words := unitfile.SplitWords(strings.TrimSpace(include[2]))
		if len(words) == 0 {
			continue
		}
		// %h stands for the host's name.
		pattern := absoluteIn(path.Dir(name), strings.ReplaceAll(words[0], "%h", "*"))
		if include[1] == "dir" {
			dirs = append(dirs, in.glob(pattern)...)
			pattern += "/*"
		}
		for _, included := range in.glob(pattern) {
			isSkipped := strings.Contains(path.Base(included), ".") || strings.HasSuffix(included, "~")
			if include[1] == "" || !isSkipped {
				dirs = append(dirs, readSudoers(in, included)...)
			}
		}
	}
	return dirs
}
