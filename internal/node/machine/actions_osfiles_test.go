package machine

import (
	"context"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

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

func (s *osFilesSystem) Sysctls(context.Context, string) (map[string]string, error) {
	return maps.Clone(s.kernel), nil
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
	to := config(file("/etc/sysctl.d/1.conf", "first"), file("/etc/sysctl.d/2.conf", "second"))
	assignment := b.plan(to, "ApplySysctls /etc/sysctl.d/1.conf", "ApplySysctls /etc/sysctl.d/2.conf")
	assignment.Checks = []disruption.Check{{Command: []string{"false"}}}

	assert.NotNil(t, b.run(assignment).Failure)
	assert.Contains(t, during, "second")
	assert.Equal(t, "default", system.kernel["vm/a"])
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
