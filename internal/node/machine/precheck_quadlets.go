package machine

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

const generatorName = "podman's quadlet generator"

var (
	errNoGenerator = errors.New("the node has no quadlet generator; it comes with podman 4.4 or newer")
	ownDirOfUser   = regexp.MustCompile(
		`^` + unitfile.RootlessQuadletDir + `/\d+/|^.*` + regexp.QuoteMeta(unitfile.HomeQuadletDir) + `/`)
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
	// user is as in the actions for that systemd, if the scope has all the quadlets of a user.
	user string
	// uid is that of the user whose quadlets they are.
	uid int
}

func systemQuadlets() quadletScope {
	dirs := []string{"/run/containers/systemd", unitfile.QuadletDir, "/usr/share/containers/systemd"}
	return quadletScope{dirs: dirs}
}

func userQuadlets(user string, account User) quadletScope {
	dirs := []string{
		path.Join(account.Home, unitfile.HomeQuadletDir),
		path.Join(unitfile.RootlessQuadletDir, strconv.Itoa(account.UID)),
		unitfile.RootlessQuadletDir,
	}
	return quadletScope{dirs: dirs, rootless: true, user: user, uid: account.UID}
}

// isForOtherUser reports whether a quadlet is in the folder of another UID. The generator reads those too when it is
// given its folders, but not when the user's systemd runs it.
func isForOtherUser(quadlet string, uid int) bool {
	below, isShared := strings.CutPrefix(quadlet, unitfile.RootlessQuadletDir+"/")
	folder, _, _ := strings.Cut(below, "/")
	owner, err := strconv.Atoi(folder)
	return isShared && err == nil && owner != uid
}

// seesAllOf reports whether the scope has all the quadlets that one can refer to.
func (s quadletScope) seesAllOf(quadlet string) bool {
	if s.user != "" {
		return !isForOtherUser(quadlet, s.uid)
	}
	// Outside a home, a rootless quadlet can refer to one in a home.
	return !s.rootless || !within(quadlet, unitfile.RootlessQuadletDir)
}

// rootlessScopes returns a scope for each folder of rootless quadlets that the edits are in.
func rootlessScopes(planned *view, edits []edit) []quadletScope {
	var dirs []string
	for _, e := range edits {
		if own := ownDirOfUser.FindString(e.Path + "/"); own != "" {
			dirs = append(dirs, path.Clean(own))
		} else if within(path.Dir(e.Path), unitfile.RootlessQuadletDir) {
			dirs = append(dirs, unitfile.RootlessQuadletDir)
		}
	}
	var scopes []quadletScope
	for _, dir := range distinct(dirs) {
		withShared := slices.Compact([]string{dir, unitfile.RootlessQuadletDir})
		scopes = append(scopes, quadletScope{dirs: withShared, rootless: true, uid: userOfFolder(planned, dir)})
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
		case name == unitfile.RootlessQuadletDir && !s.rootless, walked[resolved]:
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
		run.Staged = scope.withoutOtherUsers(pc.newView(), staged)
		var err error
		if run.As, err = pc.readerOf(ctx, scope); err != nil {
			return generation{}, err
		}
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
	for _, scope := range rootlessScopes(planned, pc.journal.Edits) {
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
	if len(staged) == 0 && !pc.startsQuadlet(scope, changes.inputs) || replacesGenerator(edits) {
		return changes, nil
	}
	var err error
	changes.after, err = pc.generate(ctx, scope, staged)
	changes.before = changes.after
	if err == nil && len(staged) > 0 {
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

// startsQuadlet reports whether the change starts the service of a quadlet. Even if that stays as it is, it can need
// another image, as when a variable holds the tag.
func (pc prechecker) startsQuadlet(scope quadletScope, in *toolInputs) bool {
	started := map[unitfile.Name]bool{}
	for _, action := range pc.journal.Assignment.Actions {
		if action.User == scope.user && (task{Action: action}).starts() {
			started[unitfile.Name(pc.fill(action.Unit)).Template()] = true
		}
	}
	for name, file := range in.files {
		if started[unitfile.FromQuadlet(name, file.text)] {
			return true
		}
	}
	return false
}

// replacesGenerator reports whether the change can bring another podman, which may know keys that this one does not.
func replacesGenerator(edits []edit) bool {
	isGenerator := func(e edit) bool { return path.Base(e.Path) == "podman-system-generator" }
	return changesExtensions(edits) || slices.ContainsFunc(edits, isGenerator)
}

// whyNoService asks the generator why systemd has no service for a quadlet that is in place. It is nil if the
// generator does not know.
func (pc prechecker) whyNoService(ctx context.Context, user, quadlet string) error {
	scope := systemQuadlets()
	if user != "" {
		account, err := pc.account(ctx, user)
		if err != nil || account == nil {
			return err
		}
		scope = userQuadlets(user, *account)
	}
	now, err := pc.generate(ctx, scope, nil)
	if errors.Is(err, ErrNoTool) {
		return errNoGenerator
	}
	faults := slices.DeleteFunc(now.faults, func(fault toolFault) bool {
		return path.Base(fault.file) != path.Base(quadlet) && !slices.Contains(now.unparsed, fault)
	})
	return pc.refusal(generatorName, faults, findInputs(pc.newView(), nil, scope.read))
}
