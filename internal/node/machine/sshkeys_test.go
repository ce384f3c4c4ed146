package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/render"
)

func TestKeysCompareByOptionsTypeAndData(t *testing.T) {
	const command = `command="echo \"ssh-rsa AAAAtwo  x\"",no-pty`
	for _, test := range []struct {
		declared, found string
		same            bool
	}{
		{"ssh-ed25519 AAAAone Jo's work laptop", "ssh-ed25519 AAAAone Jo's", true},
		{"ssh-ed25519 AAAAone", "  ssh-ed25519\t AAAAone \"half quoted \r", true},
		{"ssh-ed25519 AAAAone a\nssh-ed25519 AAAAone b", "# note\nssh-ed25519 AAAAone c", true},
		{command + " sk-ssh-ed25519@openssh.com AAAAone a b", command + "  sk-ssh-ed25519@openssh.com AAAAone a", true},
		{command + " ssh-ed25519 AAAAone", command + " ssh-ed25519 AAAAother", false},
		{`command="a  b" ssh-ed25519 AAAAone`, `command="a b" ssh-ed25519 AAAAone`, false},
		{"no-pty ssh-ed25519 AAAAone", "ssh-ed25519 AAAAone no-pty", false},
		{"ssh-ed25519 AAAAone", "ssh-rsa AAAAone", false},
		{"ssh-ed25519 AAAAone", "ssh-ed25519 AAAAone\nssh-ed25519 AAAAtwo", false},
		{"no key at all", "no key at present", false},
	} {
		b := newBox(t)
		b.put(coreKeys, test.found+"\n", 0o600)
		assert.Equal(t, test.same, len(b.report(coreWith(test.declared)).Differences) == 0, "at adoption: %v", test)

		b.apply(coreWith(test.declared))
		b.put(coreKeys, test.found+"\n", 0o600)
		assert.Equal(t, test.same, len(b.report(nil).Differences) == 0, "as drift: %v", test)
	}
}

func TestKeysWithShortenedCommentsCanChangeAndGo(t *testing.T) {
	b := newBox(t)
	b.put(coreKeys, "ssh-ed25519 AAAAone work\n", 0o600)
	b.apply(config())
	b.apply(coreWith("ssh-ed25519 AAAAone work laptop"))
	b.apply(coreWith("ssh-ed25519 AAAAone old laptop"))
	assert.Equal(t, "ssh-ed25519 AAAAone old laptop\n", b.read(coreKeys))

	b.put(coreKeys, "ssh-ed25519 AAAAone old\n", 0o600)
	b.apply(config(user(render.User{Name: "core"})))
	assert.NoFileExists(t, b.path(coreKeys), "the original has the revoked key too, under another comment")
}
