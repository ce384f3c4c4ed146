package machine

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

const (
	generatorName = "podman's quadlet generator"
	// rootlessDir has the quadlets of all users, and below it a folder for each UID.
	rootlessDir = node.QuadletDir + "/users"
	// homeQuadletDir is relative to a user's home.
	homeQuadletDir = "/.config/containers/systemd"
)

var (
	errNoGenerator = errors.New("the node has no quadlet generator; it comes with podman 4.4 or newer")
	ownDirOfUser   = regexp.MustCompile(`^` + rootlessDir + `/\d+/|^.*` + regexp.QuoteMeta(homeQuadletDir) + `/`)
)

// generatorPaths are where the generator can be, in systemd's order.
func generatorPaths() []string {
	const name = "/systemd/system-generators/podman-system-generator"
	const program = "/usr/libexec/podman/quadlet"
	return []string{"/run" + name, "/etc" + name, "/usr/local/lib" + name, "/usr/lib" + name, program}
}

// quadletScope is the quadlets that one systemd generates its services from.
type quadletScope struct {
	dirs     []string
	rootless bool
}

func systemQuadlets() quadletScope {
	return quadletScope{dirs: []string{"/run/containers/systemd", node.QuadletDir, "/usr/share/containers/systemd"}}
}

// rootlessScopes returns a scope for each folder of rootless quadlets that the edits are in.
func rootlessScopes(edits []edit) []quadletScope {
	var dirs []string
	for _, e := range edits {
		if own := ownDirOfUser.FindString(e.Path + "/"); own != "" {
			dirs = append(dirs, path.Clean(own))
		} else if within(path.Dir(e.Path), rootlessDir) {
			dirs = append(dirs, rootlessDir)
		}
	}
	var scopes []quadletScope
	for _, dir := range distinct(dirs) {
		scopes = append(scopes, quadletScope{dirs: slices.Compact([]string{dir, rootlessDir}), rootless: true})
	}
	return scopes
}

// read reads the quadlets and drop-ins, also in subfolders and through links.
func (s quadletScope) read(in *toolInputs) {
	walked := map[string]bool{}
	for queue := slices.Clone(s.dirs); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		resolved, kind := in.visit(name)
		switch {
		case name == rootlessDir && !s.rootless, walked[resolved]:
		case kind == rootfs.Directory:
			walked[resolved] = true
			queue = append(queue, in.list(name)...)
		case unitfile.IsQuadlet(name), path.Ext(name) == ".conf":
			in.read(name)
		}
	}
}

// generate has the generator say what it makes of a scope.
func (pc prechecker) generate(ctx context.Context, scope quadletScope, staged []StagedPath) (generation, error) {
	run := ToolRun{Args: []string{"-dryrun"}, Staged: staged}
	if scope.rootless {
		run.Args = append(run.Args, "-user")
		run.Env = []string{"QUADLET_UNIT_DIRS=" + strings.Join(scope.dirs, ":")}
	}
	for _, run.Program = range generatorPaths() {
		output, err := pc.dryRun(ctx, run)
		if !errors.Is(err, ErrNoTool) {
			return parseGeneration(output), err
		}
	}
	return generation{}, ErrNoTool
}

// checkQuadlets fails if the change breaks a quadlet, and otherwise says what it does to the system's.
func (pc prechecker) checkQuadlets(ctx context.Context, planned *view) (quadletChanges, error) {
	for _, scope := range rootlessScopes(pc.journal.Edits) {
		if _, err := pc.checkScope(ctx, planned, scope); err != nil {
			return quadletChanges{}, err
		}
	}
	return pc.checkScope(ctx, planned, systemQuadlets())
}

func (pc prechecker) checkScope(ctx context.Context, planned *view, scope quadletScope) (quadletChanges, error) {
	edits := pc.journal.Edits
	changes := quadletChanges{inputs: findInputs(planned, edits, scope.read)}
	staged := changes.inputs.staged(edits)
	if len(staged) == 0 || replacesGenerator(edits) {
		return changes, nil
	}
	var err error
	changes.after, err = pc.generate(ctx, scope, staged)
	if err == nil {
		changes.before, err = pc.generate(ctx, scope, nil)
	}
	if gaveNoVerdict(err) {
		return quadletChanges{inputs: changes.inputs}, nil
	}
	if err != nil {
		return quadletChanges{}, err
	}
	if changes.before.gaveUp() && changes.after.gaveUp() {
		pc.log.Warn("going on without a check of the staged files, since the tool fails on the present ones too",
			"tool", generatorName)
		return quadletChanges{inputs: changes.inputs}, nil
	}
	changes.checked = true
	changes.before.matchSources(changes.inputs.formerFiles)
	changes.after.matchSources(changes.inputs.files)
	return changes, pc.refusal(generatorName, changes.faults(scope), changes.inputs)
}

// replacesGenerator reports whether the change can bring another podman, which may know keys that this one does not.
func replacesGenerator(edits []edit) bool {
	isGenerator := func(e edit) bool { return path.Base(e.Path) == "podman-system-generator" }
	return changesExtensions(edits) || slices.ContainsFunc(edits, isGenerator)
}

// whyNoService asks the generator why systemd has no service for a quadlet that is in place. It is nil if the
// generator does not know.
func (pc prechecker) whyNoService(ctx context.Context, quadlet string) error {
	scope := systemQuadlets()
	now, err := pc.generate(ctx, scope, nil)
	if errors.Is(err, ErrNoTool) {
		return errNoGenerator
	}
	faults := slices.DeleteFunc(now.faults, func(fault toolFault) bool {
		return path.Base(fault.file) != path.Base(quadlet) && !slices.Contains(now.unparsed, fault)
	})
	return pc.refusal(generatorName, faults, findInputs(pc.newView(), nil, scope.read))
}
