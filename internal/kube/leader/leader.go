// Package leader lets one of several controllers in a cluster act at a time.
package leader

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// The times are those of Kubernetes' own controllers, but for a standby that looks more often.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = time.Second
	// resignTimeout bounds the release of the Lease, which comes after the signal to stop.
	resignTimeout = 10 * time.Second
)

var errLeaseLost = errors.New("the lease is lost")

// Options name a Lease, and who asks for it.
type Options struct {
	Client          coordination.LeasesGetter
	Namespace, Name string
	Labels          map[string]string
	// Pod is the name of this process's pod, if it has one.
	Pod string
	Log *slog.Logger
}

// Lead calls run once this process holds the Lease, and returns what it does.
// If the Lease is lost, run's context ends, and it is called anew when the Lease is won again.
func Lead(ctx context.Context, options Options, run func(context.Context) error) error {
	if err := createLease(ctx, options); err != nil {
		return err
	}
	// A pod's name lets a restarted container lead again at once.
	identity := options.Pod
	if identity == "" {
		host, _ := os.Hostname() // It is only for people.
		identity = host + "_" + rand.Text()
	}
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: options.Namespace, Name: options.Name},
		Labels:     options.Labels,
		Client:     options.Client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}
	for {
		if err := leadOnce(ctx, options, lock, run); !errors.Is(err, errLeaseLost) {
			return err
		}
		options.Log.Warn("the lease is lost, so this controller stands by")
	}
}

// createLease fails clearly where an election would try for ever.
func createLease(ctx context.Context, options Options) error {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: options.Name, Labels: options.Labels}}
	_, err := options.Client.Leases(options.Namespace).Create(ctx, lease, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("making a Lease in the namespace %s (--namespace names another): %w", options.Namespace, err)
	}
	return nil
}

// leadOnce waits for the Lease, calls run, and gives the Lease up only after that has returned.
func leadOnce(
	ctx context.Context, options Options, lock resourcelock.Interface, run func(context.Context) error,
) error {
	won := make(chan context.Context, 1)
	ended := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          loggedLock{lock, options.Log},
		LeaseDuration: leaseDuration,
		RenewDeadline: renewDeadline,
		RetryPeriod:   retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { won <- leading },
			OnStoppedLeading: func() { close(ended) },
			OnNewLeader: func(leader string) {
				if leader != lock.Identity() && leader != "" {
					options.Log.Info("standing by while another controller leads", "leader", leader)
				}
			},
		},
	})
	if err != nil {
		return err
	}
	// The library would log each step, and its own stop as an error.
	electing, stop := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	go elector.Run(electing)
	defer func() {
		stop()
		<-ended
		resign(ctx, lock)
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case leading := <-won:
		running, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(leading, cancel)()
		if err := run(running); leading.Err() == nil || ctx.Err() != nil {
			return err
		}
		return errLeaseLost
	}
}

// loggedLock tells why a Lease cannot be read or written.
type loggedLock struct {
	resourcelock.Interface
	log *slog.Logger
}

func (l loggedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	l.logError(ctx, err)
	return record, raw, err
}

func (l loggedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.Interface.Update(ctx, record)
	l.logError(ctx, err)
	return err
}

func (l loggedLock) logError(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		l.log.Warn("the lease cannot be reached", "error", err)
	}
}

// resign lets a standby lead at once. The library's own way would do it before run has returned.
func resign(ctx context.Context, lock resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resignTimeout)
	defer cancel()
	// A renewal that was cut off can still arrive, and make one try fail.
	for range 3 {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != lock.Identity() {
			return
		}
		record.HolderIdentity = ""
		// After any other error the Lease runs out by itself.
		if !apierrors.IsConflict(lock.Update(ctx, *record)) {
			return
		}
	}
}
