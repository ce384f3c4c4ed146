package sources

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACancelledPushLeavesNoLockInALocalRepository(t *testing.T) {
	b := newBed(t)
	// Git runs this hook while it holds the ref's lock.
	b.Hook("reference-transaction", `#!/bin/sh
cat >/dev/null
touch locked
while [ -f locked ] && [ ! -f go-on ]; do sleep 0.05; done
`)
	r := b.open(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pushed := make(chan error, 1)
	go func() {
		_, err := r.CommitPlan(ctx, "default", Plan{Source: b.first, Subject: "Plan", JSON: []byte("1"), Markdown: []byte("# Plan")})
		pushed <- err
	}()
	require.Eventually(t, func() bool { return len(filesLike(t, b.URL, "locked")) > 0 }, time.Minute, 10*time.Millisecond)
	cancel()
	require.ErrorIs(t, <-pushed, context.Canceled)

	writeFile(t, filepath.Join(b.URL, "go-on"), "")
	require.NoError(t, r.Close())
	assert.NoFileExists(t, filepath.Join(b.URL, defaultPlans+".lock"))
	assert.Equal(t, "1", b.Git("show", defaultPlans+":plan.json"))
}
