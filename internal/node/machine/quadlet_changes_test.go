package machine

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

// podmanSystem is a fakeSystem with a generator that prints what a test gives it, and a podman that is denied any
// image with "private" in its name.
type podmanSystem struct {
	*fakeSystem
	// before and after are for the files as they are, and for the staged ones.
	before, after ToolOutput
}

// podmanBox returns a node on a config, with the services running.
func podmanBox(t *testing.T, start *render.Config, services ...string) (*box, *podmanSystem) {
	b := newBox(t)
	s := &podmanSystem{fakeSystem: b.fake(services...)}
	b.apply(start)
	b.machine.system = s
	s.calls = nil
	return b, s
}

func (s *podmanSystem) RunTool(_ context.Context, run ToolRun) (ToolOutput, error) {
	switch {
	case path.Base(run.Program) == "podman":
		denied := strings.Contains(run.Args[len(run.Args)-1], "private")
		return ToolOutput{Failed: denied, Stderr: "requested access to the resource is denied"}, nil
	case !slices.Contains(generatorPaths(), run.Program):
		return ToolOutput{}, ErrNoTool
	case run.Staged == nil:
		return s.before, nil
	default:
		return s.after, nil
	}
}

func containerFile(name, image string) render.Entry {
	return file(unitfile.QuadletDir+"/"+name+".container", "[Container]\nImage="+image+"\n")
}

// containerService is what the generator prints for a containerFile.
func containerService(service unitfile.Name, name, image string) string {
	const format = "---%s---\n[X-Container]\nImage=%s\n[Unit]\nSourcePath=%s/%s.container\n[Service]\nExecStart=/usr/bin/podman run %[2]s\n"
	return fmt.Sprintf(format, service, image, unitfile.QuadletDir, name)
}

func TestAGeneratorThatFailsInUnknownWordsRemovesNoService(t *testing.T) {
	db := containerService("db.service", "db", "db")
	both := db + containerService("web.service", "web", "one")
	crash := ToolOutput{Failed: true, Stderr: "panic: marker"}
	for name, test := range map[string]struct {
		before, after ToolOutput
		cause         string
	}{
		"a crash":            {ToolOutput{Stdout: both}, crash, "it fails on the new files"},
		"a reworded fault":   {ToolOutput{Stdout: both, Failed: true}, ToolOutput{Stdout: db, Failed: true}, "web.container: it makes no service"},
		"an exit with zero":  {ToolOutput{Stdout: both}, ToolOutput{Stdout: db}, "web.container: it makes no service"},
		"a crash beforehand": {before: crash, after: crash},
	} {
		b, s := podmanBox(t, config(containerFile("db", "db"), containerFile("web", "one")), "db.service", "web.service")
		s.before, s.after = test.before, test.after
		to := config(containerFile("db", "db"), containerFile("web", "two"))
		if test.cause == "" {
			b.apply(to, "Restart web.service")
			assert.Equal(t, []string{"DaemonReload", "Restart web.service"}, s.calls, name)
			continue
		}
		assert.Contains(t, b.refuse(to, "Restart web.service"), test.cause, name)
		assert.Empty(t, s.calls, name)
	}
}

func TestAVolumeOfPodman4HasNoSourcePath(t *testing.T) {
	volume := func(text string) *render.Config {
		return config(file(unitfile.QuadletDir+"/data.volume", text), file(unitfile.QuadletDir+"/lan.network", "[Network]\n"))
	}
	services := func(text string) ToolOutput {
		return ToolOutput{Stdout: "---data-volume.service---\n" + text + "---lan-network.service---\n[X-Network]\n"}
	}
	b, s := podmanBox(t, volume("[Volume]\n"), "data-volume.service", "lan-network.service")
	s.before, s.after = services("[X-Volume]\n"), services("[X-Volume]\nLabel=a\n")
	b.apply(volume("[Volume]\nLabel=a\n"), "Restart data-volume.service")
	assert.Equal(t, []string{"DaemonReload", "Restart data-volume.service"}, s.calls)
}

func TestARenamedServiceMustBeStarted(t *testing.T) {
	b, s := podmanBox(t, config(containerFile("web", "one")), "web.service")
	s.before.Stdout = containerService("web.service", "web", "one")
	s.after.Stdout = containerService("site.service", "web", "one")
	to := config(containerFile("web", "one"), file(unitfile.QuadletDir+"/web.container.d/1.conf", "[Container]\nServiceName=site\n"))
	for _, action := range []string{"None", "DaemonReload", "Reload web.service", "Restart web.service"} {
		assert.Contains(t, b.refuse(to, action), "web.container now makes site.service", action)
	}
	assert.Empty(t, s.calls)

	s.units["site.service"] = &fakeUnit{UnitState: UnitState{Exists: true, ActiveState: "inactive"}}
	b.apply(to, "Restart site.service")
	assert.Equal(t, []string{"Stop web.service", "DaemonReload", "Restart site.service"}, s.calls)
}

func TestASiblingQuadletDoesNotExcuseADeniedPull(t *testing.T) {
	b, s := podmanBox(t, config(containerFile("db", "one"), containerFile("web", "one")), "db.service", "web.service")
	s.before.Stdout = containerService("db.service", "db", "one") + containerService("web.service", "web", "one")
	s.after.Stdout = containerService("db.service", "db", "two") + containerService("web.service", "web", "private")
	cause := b.refuse(config(containerFile("db", "two"), containerFile("web", "private")), "Restart db.service", "Restart web.service")
	assert.Contains(t, cause, "web.container could not be pulled")
	assert.Contains(t, cause, "web.service was not stopped")
	assert.Empty(t, s.calls)
}

func TestALatePullComesBeforeTheKernelArguments(t *testing.T) {
	b, s := podmanBox(t, config(containerFile("db", "one"), containerFile("web", "one")), "db.service", "web.service")
	s.before.Stdout = containerService("db.service", "db", "one") + containerService("web.service", "web", "one")
	s.after.Stdout = containerService("web.service", "web", "missing")
	b.machine.system = missingImages{s}
	to := config(containerFile("web", "missing"), file("/etc/web.env", "A=b"), arguments([]string{"quiet"}, nil))
	cause := b.refuse(to, "Restart web.service", "Reboot")
	assert.Contains(t, cause, "could not be pulled: the registry has no such image")
	assert.Contains(t, s.calls, "Stop db.service")
	assert.NotContains(t, cause, "was not stopped")
	assert.NotContains(t, s.calls, "SetArguments")
}

// missingImages is a podmanSystem whose registry has no images.
type missingImages struct{ *podmanSystem }

func (s missingImages) RunTool(ctx context.Context, run ToolRun) (ToolOutput, error) {
	if path.Base(run.Program) == "podman" {
		return ToolOutput{Failed: true, Stderr: "manifest unknown"}, nil
	}
	return s.podmanSystem.RunTool(ctx, run)
}
