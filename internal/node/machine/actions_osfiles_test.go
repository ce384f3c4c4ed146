package machine

import (
	"context"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// osFilesSystem has a kernel with one parameter, which ApplySysctls sets to the text of its file.
type osFilesSystem struct {
	*fakeSystem
	kernel map[string]string
}

func (b *box) fakeOSFiles() *osFilesSystem {
	system := &osFilesSystem{fakeSystem: b.fake(), kernel: map[string]string{"vm/a": "default"}}
	b.use(system)
	return system
}

func (s *osFilesSystem) ApplyOSFile(_ context.Context, action disruption.Action) error {
	return s.do(action.String(), func() error {
		if text, found := s.box.files()[action.Path]; found {
			s.kernel["vm/a"] = text
		}
		return nil
	})
}

func (s *osFilesSystem) Sysctls(_ context.Context, keys []string) (map[string]string, error) {
	values := map[string]string{}
	for _, key := range keys {
		values[key] = s.kernel[key]
	}
	return values, nil
}

func (s *osFilesSystem) RestoreSysctls(_ context.Context, values map[string]string) error {
	maps.Copy(s.kernel, values)
	return nil
}

func TestRollbackRestoresAParameterThatTwoFilesHaveSet(t *testing.T) {
	b := newBox(t)
	system := b.fakeOSFiles()
	b.apply(config())
	var during string
	system.check = func() (string, error) {
		during = system.kernel["vm/a"]
		return "", assert.AnError
	}
	to := config(file("/etc/sysctl.d/1.conf", "vm.a=first"), file("/etc/sysctl.d/2.conf", "vm.a=second"))
	assignment := b.plan(to, "ApplySysctls /etc/sysctl.d/1.conf", "ApplySysctls /etc/sysctl.d/2.conf")
	assignment.Checks = []disruption.Check{{Command: []string{"false"}}}

	assert.NotNil(t, b.run(assignment).Failure)
	assert.Contains(t, during, "second")
	assert.Equal(t, "default", system.kernel["vm/a"])
}

func TestRollbackAfterAPowerCutRestoresAParameter(t *testing.T) {
	b := newBox(t)
	system := b.fakeOSFiles()
	b.apply(config())
	system.check = func() (string, error) { return "", assert.AnError }
	assignment := b.plan(config(file("/etc/sysctl.d/1.conf", "vm.a=new")), "ApplySysctls /etc/sysctl.d/1.conf")
	assignment.Checks = []disruption.Check{{Command: []string{"false"}}}
	b.cutPower(system.fakeSystem, assignment, phaseAct)
	system.kernel["vm/a"] = "new"

	require.NoError(t, b.machine.Resume(t.Context()))
	assert.NotNil(t, b.report(nil).Failure)
	assert.Equal(t, "default", system.kernel["vm/a"])
}

func TestAPowerCutDoesNotStandInForTheRebuildOfTheTrustStore(t *testing.T) {
	for _, in := range []phase{phaseAct, phaseActBack} {
		b := newBox(t)
		system := b.fake()
		b.apply(config())
		assignment := b.plan(config(file("/etc/pki/ca-trust/source/anchors/a.pem", "1")), "Reboot")
		if in == phaseActBack {
			system.check = func() (string, error) { return "", assert.AnError }
			assignment.Checks = []disruption.Check{{Command: []string{"false"}}}
		}
		b.cutPower(system, assignment, in)

		require.NoError(t, b.throughReboots(b.machine.Resume(t.Context())))
		assert.Equal(t, []string{"UpdateCATrust", "Reboot"}, system.calls, in)
		assert.Equal(t, in == phaseActBack, b.report(nil).Failure != nil, in)
	}
}

func (f *fakeSystem) ApplyOSFile(_ context.Context, action disruption.Action) error {
	return f.do(action.String(), nothing)
}

func TestTheTrustStoreIsRebuiltBeforeAReboot(t *testing.T) {
	const anchor = "/etc/pki/ca-trust/source/anchors/a.pem"
	b := newBox(t)
	system := b.fake()
	b.apply(config(file(anchor, "1")), "Reboot")
	b.apply(config(file(anchor, "1"), file("/etc/other", "1")), "Reboot")
	assert.Equal(t, []string{"UpdateCATrust", "Reboot", "Reboot"}, system.calls)

	system.errs["UpdateCATrust"] = ErrNoTool
	b.apply(config(file(anchor, "2")), "Reboot")

	system.errs["UpdateCATrust"] = assert.AnError
	assert.NotNil(t, b.run(b.plan(config(file(anchor, "3")), "Reboot")).Failure)
	assert.Equal(t, "2", b.read(anchor))

	// The old store must come back even if the machine never boots.
	system.errs = map[string]error{"Reboot": assert.AnError}
	system.calls = nil
	assert.NotNil(t, b.run(b.plan(config(file(anchor, "4")), "Reboot")).Failure)
	assert.Equal(t, []string{"UpdateCATrust", "Reboot", "UpdateCATrust"}, system.calls)
}
