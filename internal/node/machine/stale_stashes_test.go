package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const staleStash = "/etc/" + stashPrefix + "abcdefghij"

func TestTheStashOfAnotherDeploymentIsRemoved(t *testing.T) {
	for name, step := range map[string]func(*box){
		"a change":        func(b *box) { b.apply(config(file("/etc/a", "newer"))) },
		"a failed change": func(b *box) { b.run(b.plan(config(file("/etc/a", "newer")), "Restart absent.service")) },
		"a boot":          func(b *box) { require.NoError(t, b.machine.Settle(t.Context())) },
		"a start":         func(b *box) { require.NoError(t, b.machine.Resume(t.Context())) },
	} {
		b := newBox(t)
		b.ostree()
		b.apply(config(file("/etc/a", "new")))
		b.put(staleStash+"/0.old", "the old secret", 0o600)
		step(b)
		assert.NoDirExists(t, b.path(staleStash), name)
	}
}

func TestAStashOutlastsADeletedStatus(t *testing.T) {
	b := newBox(t)
	b.put(staleStash+"/0.old", "the only original", 0o600)
	require.NoError(t, b.machine.Resume(t.Context()))
	b.apply(config(file("/etc/a", "1")))
	b.apply(config(file("/etc/a", "2")))
	assert.Equal(t, "the only original", b.read("/etc/.simmer-salvage-abcdefghij/0.old"))
}
