package agent

import (
	"context"
	"io"
	"time"

	"github.com/simmer-gitops/simmer/internal/wait"
)

// lockDelay is the pause between attempts to lock the machine.
const lockDelay = 500 * time.Millisecond

// lockState says whether the agent holds its machine. Both fields are unset before the first attempt has ended.
type lockState struct {
	held bool
	// err is why the last attempt failed.
	err error
}

// holdMachine locks the machine, resumes its journal, and keeps the lock until ctx ends and the worker has stopped.
// None of that waits for the API server, since the change in flight may be what keeps the node from reaching it.
func (a *Agent) holdMachine(ctx context.Context) {
	lock := a.awaitLock(ctx)
	if lock == nil {
		return
	}
	defer lock.Close()
	defer a.workers.Close()
	a.worker.Resume()
	a.setLock(lockState{held: true})
	<-ctx.Done()
}

// awaitLock keeps trying, since the holder can be the guard or an agent that is about to stop.
// It returns nil if ctx ends first.
func (a *Agent) awaitLock(ctx context.Context) io.Closer {
	for {
		lock, err := a.options.Lock()
		if err == nil {
			return lock
		}
		if errorText(a.lock.Load().err) != err.Error() {
			a.log.Warn("waiting for the machine", "error", err)
			a.setLock(lockState{err: err})
		}
		if wait.For(ctx, lockDelay) != nil {
			return nil
		}
	}
}

func (a *Agent) setLock(state lockState) {
	a.lock.Store(&state)
	a.workers.Signal()
}
