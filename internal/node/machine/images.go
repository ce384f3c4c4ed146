package machine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// pullTimeout is for an image of many gigabytes on a slow line. Podman itself gives up on a registry that is silent.
const pullTimeout = 2 * time.Hour

var (
	// noSuchImage is what a registry says that was reached, and has no such image.
	noSuchImage = regexp.MustCompile(`(?i)manifest unknown|name unknown|404 \(?not found|StatusCode: 404|` +
		`no image found in (?:manifest list|image index)|manifest [^ ]+ in [^ ]+ not found`)
	// pullReason matches those of podman's words that may go to git. The rest names images and registries.
	pullReason = regexp.MustCompile(`(?i)connection refused|no such host|network is unreachable|no route to host|` +
		`i/o timeout|certificate signed by unknown authority|certificate has expired|unauthorized|` +
		`authentication required|access to the resource is denied|invalid username/password|toomanyrequests|` +
		`HTTP response to HTTPS client|no space left on device|invalid reference format|short-name|` +
		`rejected by policy|Source image rejected|did not finish in \w+`)
)

// imagePull is an image that a service of the new config needs. Journals store it.
type imagePull struct {
	Unit    string `json:"unit"`
	Quadlet string `json:"quadlet"`
	// User is as in disruption.Action. Each user has images of its own.
	User string `json:"user,omitempty"`
	// Podman is the program with its global options, and Options are those of the pull.
	Podman  []string `json:"podman"`
	Options []string `json:"options,omitempty"`
	Env     []string `json:"env,omitempty"`
	Image   string   `json:"image"`
	// Optional is set if the service may start although no pull succeeds, or may not be started at all.
	Optional bool `json:"optional,omitempty"`
	// MayGainAccess is set if the change's actions may be what makes the registry answer.
	MayGainAccess bool `json:"mayGainAccess,omitempty"`
}

// pullError is a pull that has failed.
type pullError struct {
	pull   imagePull
	output string
	// afterStop is set if the change has already stopped a unit.
	afterStop bool
}

// isMissing reports whether the image's registry and all its mirrors have answered that they do not have it.
func (e *pullError) isMissing() bool {
	return noSuchImage.MatchString(e.output) && !pullReason.MatchString(e.output)
}

// isFinal reports whether the service will not get its image either, once the change's files are in place.
func (e *pullError) isFinal() bool {
	return !e.pull.Optional && (e.isMissing() || !e.pull.MayGainAccess)
}

func (e *pullError) Error() string {
	reason := "podman's output is in Simmer's log on the node"
	known := pullReason.FindString(e.output)
	switch {
	case known == "connection refused" && strings.HasPrefix(e.pull.Image, "localhost/"):
		// Podman gives this name to images that are built or loaded on the machine, where few run a registry.
		reason = "this machine has no such image, and no registry answers on localhost"
	case known != "":
		reason = "podman says: " + known
	case e.isMissing():
		reason = "the registry has no such image"
	}
	if !e.afterStop {
		reason += "; " + e.pull.Unit + " was not stopped"
	}
	return fmt.Sprintf("the image of %s could not be pulled: %s", e.pull.Quadlet, reason)
}

// imagePuller pulls new images while the old containers still run. It tries first before anything is written. What
// fails then for want of the change's own files, such as credentials, it tries again before the first action.
type imagePuller struct{ *change }

// pullEarly pulls what it can, and enters the rest in the journal.
func (ip imagePuller) pullEarly(ctx context.Context, planned *view, scope unitScope) error {
	files, err := ip.readableFiles(ctx, planned, scope.account)
	if err != nil {
		return err
	}
	planner := pullPlanner{change: ip.change, view: planned, scope: scope, files: files}
	open, err := planner.plan(ctx)
	if err != nil {
		return err
	}
	var failures []*pullError
	// A pull must not get past a signature policy, or a mirror, that comes with the image. A user whose systemd does
	// not run has no container that could be kept running, and may have no account or home yet.
	if !configuresPodman(ip.journal.Edits) && scope.manager != nil {
		failures, err = ip.pullAll(ctx, open)
		if err != nil {
			return err
		}
		open = nil
		for _, failure := range failures {
			open = append(open, failure.pull)
		}
	}
	writesOtherFiles := slices.ContainsFunc(ip.journal.Edits, editsOtherFile)
	if err := planner.weigh(open, writesOtherFiles); err != nil {
		return err
	}
	ip.journal.Pulls = append(ip.journal.Pulls, open...)
	for i, failure := range failures {
		failure.pull = open[i]
		if failure.isFinal() && !writesOtherFiles {
			return failure
		}
	}
	return nil
}

// editsOtherFile reports whether an edit is of a file that is no unit, quadlet or drop-in. A pull may read such a file.
func editsOtherFile(e edit) bool {
	isUnit := unitfile.IsQuadlet(e.Path) || unitfile.Name(path.Base(e.Path)).Valid() || path.Ext(e.Path) == ".conf"
	isInUnitDir := node.IsUnitFile(e.Path) || isUserUnitFile(e)
	return e.Kind != rootfs.Directory && (!isUnit || !isInUnitDir)
}

func configuresPodman(edits []edit) bool {
	return slices.ContainsFunc(edits, func(e edit) bool {
		isPodmans := within(path.Dir(e.Path), "/etc/containers") || strings.Contains(e.Path, "/.config/containers/")
		return isPodmans && !within(e.Path, unitfile.QuadletDir) && !unitfile.InRootlessQuadletDir(e.Path+"/")
	})
}

// pullLate pulls the images that are still missing once the files are written, ahead of the kernel arguments and the
// first task. A failure that no action can mend fails the change.
func (ip imagePuller) pullLate(ctx context.Context) error {
	// After a power cut the services have been started on the new config already.
	if !ip.work.beforeFirstTask() || ip.bootedOnNew() {
		return nil
	}
	failures, err := ip.pullAll(ctx, ip.journal.Pulls)
	for _, failure := range failures {
		if failure.isFinal() {
			failure.afterStop = ip.work.Begun > 0 ||
				slices.ContainsFunc(ip.journal.Units, func(u touchedUnit) bool { return u.Removed && u.Ran })
			return failure
		}
	}
	return err
}

// pullBefore tries once more for the image of a unit that is about to be started, since earlier tasks may have
// made it available. If that fails, the service's own start decides.
func (ip imagePuller) pullBefore(ctx context.Context, t task) error {
	if ip.work.Done == 0 || ip.work.Task.Count > 0 || ip.bootedOnNew() || !t.starts() {
		return nil
	}
	isForOther := func(pull imagePull) bool { return pull.Unit != ip.fill(t.Unit) || pull.User != t.User }
	_, err := ip.pullAll(ctx, slices.DeleteFunc(slices.Clone(ip.journal.Pulls), isForOther))
	return err
}

// pullAll returns an error only if it is interrupted.
func (ip imagePuller) pullAll(ctx context.Context, pulls []imagePull) ([]*pullError, error) {
	var failures []*pullError
	for _, pull := range pulls {
		output, err := ip.pullIfMissing(ctx, pull)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if errors.Is(err, ErrNoTool) || err == nil && !output.Failed {
			continue
		}
		said := output.Stderr
		if err != nil {
			said = err.Error()
		}
		private := slices.Concat(pull.Podman[1:], pull.Options, pull.Env, []string{pull.Image})
		ip.log.Warn("could not pull an image", "unit", pull.Unit, "output",
			ip.redactor.maskOutput(disruption.Check{Command: pull.Podman[:1]}, redact.Echoes(said, private, nil)))
		failures = append(failures, &pullError{pull: pull, output: strings.ReplaceAll(said, pull.Image, "image")})
	}
	return failures, nil
}

func (ip imagePuller) pullIfMissing(ctx context.Context, pull imagePull) (ToolOutput, error) {
	var account *User
	env := pull.Env
	if pull.User != "" {
		var err error
		account, err = ip.account(ctx, pull.User)
		if err != nil || account == nil {
			return ToolOutput{}, err
		}
		env = forPull(env)
	}
	podman := func(args ...string) (ToolOutput, error) {
		return ip.system.RunTool(ctx, ToolRun{
			Program: pull.Podman[0],
			Args:    slices.Concat(pull.Podman[1:], args),
			Env:     env,
			Timeout: pullTimeout,
			User:    account,
		})
	}
	output, err := podman("image", "exists", "--", strings.TrimPrefix(pull.Image, "docker://"))
	if err != nil || !output.Failed {
		return output, err
	}
	ip.log.Info("pulling an image", "unit", pull.Unit)
	return podman(slices.Concat([]string{"pull", "--quiet"}, pull.Options, []string{"--", pull.Image})...)
}
