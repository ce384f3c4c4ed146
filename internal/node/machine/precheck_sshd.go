package machine

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

const (
	sshdDir    = "/etc/ssh"
	sshdConfig = sshdDir + "/sshd_config"
	// noHostKeys is how sshd ends if it can load none.
	noHostKeys = "no hostkeys available"
)

var (
	sshdPathSetting = regexp.MustCompile(`(?im)^[ \t]*(Include|HostKey|HostCertificate)[ \t=]+(.*)$`)
	sshdPlace       = regexp.MustCompile(`^(/.*?):? line (\d+): (.*)$`)
	// sshdRemark matches what is no fault of a config. The directory is one that sshd's unit makes when it starts.
	sshdRemark = regexp.MustCompile(`: (?:Deprecated|Unsupported) option |: terminating, \d+ bad|^@|` +
		`^Missing privilege separation directory|^Unable to load host key|^Could not load host key`)
)

// checkSSHD runs `sshd -t` if the change concerns its config or its host keys.
func (pc prechecker) checkSSHD(ctx context.Context, planned *view) error {
	in := findInputs(planned, pc.journal.Edits, func(in *toolInputs) {
		readSSHDConfig(in, sshdConfig)
		for _, key := range in.glob(sshdDir + "/ssh_host_*_key") {
			in.visit(key)
		}
	})
	staged := in.staged(pc.journal.Edits)
	if len(staged) == 0 {
		return nil
	}
	faults, err := pc.newSSHDFaults(ctx, in, staged)
	if err != nil && !gaveNoVerdict(err) {
		return err
	}
	return pc.refusal("sshd -t", faults, in)
}

func (pc prechecker) newSSHDFaults(ctx context.Context, in *toolInputs, staged []StagedPath) ([]toolFault, error) {
	after, err := pc.testSSHD(ctx, sshdConfig, staged)
	if err != nil || len(after) == 0 {
		return nil, err
	}
	lacksKeys := func(fault toolFault) bool { return strings.Contains(fault.message, noHostKeys) }
	if slices.ContainsFunc(after, lacksKeys) && pc.mayMakeHostKeys(staged) {
		return nil, nil
	}
	before, err := pc.testSSHD(ctx, sshdConfig, nil)
	if err != nil {
		return nil, err
	}
	// sshd stops at the first file with a fault, and looks for its keys last.
	stoppedEarly := len(before) > 0 && !slices.ContainsFunc(before, lacksKeys)
	if faults := blame(before, after, stoppedEarly, in); len(faults) > 0 || !stoppedEarly {
		return faults, nil
	}
	return faultsAlone(in, func(name string) ([]toolFault, error) { return pc.testSSHD(ctx, name, staged) })
}

// mayMakeHostKeys reports whether keys that are missing now can be there when sshd starts. The change may bring a
// unit that makes them, and an OS makes anew those that were removed.
func (pc prechecker) mayMakeHostKeys(staged []StagedPath) bool {
	removesKey := func(s StagedPath) bool { return s.Source == "" && strings.HasSuffix(s.Path, "_key") }
	return touchesUnitFiles(pc.journal.Edits) || slices.ContainsFunc(staged, removesKey)
}

func (pc prechecker) testSSHD(ctx context.Context, config string, staged []StagedPath) ([]toolFault, error) {
	output, err := pc.dryRun(ctx, ToolRun{Program: "sshd", Args: []string{"-t", "-f", config}, Staged: staged})
	if err != nil || !output.Failed {
		return nil, err
	}
	return sshdFaults(output.Stderr), nil
}

func sshdFaults(stderr string) []toolFault {
	var faults []toolFault
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		place := sshdPlace.FindStringSubmatch(line)
		switch {
		case line == "" || sshdRemark.MatchString(line):
		case place != nil:
			faults = append(faults, toolFault{file: path.Clean(place[1]), line: place[2], message: place[3]})
		default:
			faults = append(faults, toolFault{message: strings.TrimPrefix(line, "sshd: ")})
		}
	}
	return faults
}

// readSSHDConfig reads a file and those that it includes.
func readSSHDConfig(in *toolInputs, name string) {
	for _, setting := range sshdPathSetting.FindAllStringSubmatch(in.read(name), -1) {
		for _, pattern := range unitfile.SplitWords(strings.TrimSpace(setting[2])) {
			if !strings.EqualFold(setting[1], "Include") {
				in.visit(pattern)
				continue
			}
			for _, included := range in.glob(absoluteIn(sshdDir, pattern)) {
				readSSHDConfig(in, included)
			}
		}
	}
}

// absoluteIn returns a path that may be relative to dir as an absolute one.
func absoluteIn(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}
