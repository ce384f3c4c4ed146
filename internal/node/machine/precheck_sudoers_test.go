package machine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
)

// contentVisudo is a fakeSystem with a visudo that finds no fault, as the real one does for any owner and mode.
type contentVisudo struct{ *fakeSystem }

func (contentVisudo) RunTool(context.Context, ToolRun) (ToolOutput, error) { return ToolOutput{}, nil }

func TestSudoersMustBeAsSudoTrustsThem(t *testing.T) {
	const rule = "core ALL=ALL\n"
	b := newPrivilegedBox(t)
	f := b.fake()
	b.put(sudoersFile, "@includedir /etc/sudoers.d\n", 0o440)
	b.put("/etc/sudoers.d/by-hand", rule, 0o666)
	b.apply(config())
	b.machine.system = contentVisudo{f}

	usersOwn := file(sudoersFile, rule)
	usersOwn.File.User.ID = new(1000)
	assert.Contains(t, b.refuse(config(usersOwn)), "sudo would refuse /etc/sudoers, since root does not own it")
	assert.Contains(t, b.refuse(config(kept(sudoersFile, new(0o666)))), "others than root can write")
	assert.Contains(t, b.refuse(config(directory("/etc/sudoers.d", new(0o777)))), "refuse /etc/sudoers.d,")
	groupsOwn := fileWith("/etc/sudoers.d/a", 0o660, data(rule))
	groupsOwn.File.Group.ID = new(10)
	assert.Contains(t, b.refuse(config(groupsOwn)), "refuse /etc/sudoers.d/a,")

	b.apply(config(fileWith("/etc/sudoers.d/a", 0o664, data(rule)), fileWith("/etc/sudoers.d/skipped.txt", 0o666, data(rule))))
}
