package machine

import (
	"context"
	"errors"
	"slices"

	"github.com/simmer-gitops/simmer/render"
)

func kernelKey() render.Key {
	return render.Key{Kind: render.KindKernelArguments, Name: string(render.KindKernelArguments)}
}

// kernelOriginals are the arguments that a config has added to the machine's own, and taken from them.
type kernelOriginals struct {
	Added   []string `json:"added,omitempty"`
	Removed []string `json:"removed,omitempty"`
	// Order has the values of the config's settings as they stood without it.
	Order []string `json:"order,omitempty"`
}

// kernelChange gives the command line before and after, of the Touched arguments alone.
// Those are all the values of each setting that changes, since their order counts.
type kernelChange struct {
	Touched []string `json:"touched,omitempty"`
	Before  []string `json:"before,omitempty"`
	After   []string `json:"after,omitempty"`
}

// goal is what the running command line must satisfy once list is set.
func (c kernelChange) goal(list []string) render.KernelArguments {
	return render.KernelArguments{Present: list, Absent: without(c.Touched, list)}
}

// changeArguments works out the command line of the next boot, and what to remember so that it can be taken back.
func changeArguments(
	staged []string, was kernelOriginals, wanted render.KernelArguments,
) (kernelChange, kernelOriginals) {
	// line is the command line with what earlier configs did to it taken back, but for what this one adds too.
	line := append(without(staged, without(was.Added, wanted.Present)), without(was.Removed, staged)...)
	if earlier := only(was.Order, line); !slices.Equal(only(line, earlier), earlier) {
		line = slices.Concat(earlier, without(line, earlier))
	}
	own := without(line, was.Added)
	declared := slices.Concat(wanted.Present, wanted.Absent)
	named := slices.Concat(was.Added, was.Removed, was.Order, declared)
	touched := distinct(slices.Concat(named, valuesOf(staged, named)))
	after := withArguments(without(only(line, touched), wanted.Absent), wanted.Present)
	originals := kernelOriginals{
		Added:   without(wanted.Present, own),
		Removed: only(own, wanted.Absent),
		Order:   valuesOf(line, declared),
	}
	return kernelChange{Touched: touched, Before: only(staged, touched), After: after}, originals
}

// argumentEdits turns staged into list, and moves no argument that can stay where it is.
func argumentEdits(staged, list []string) (remove, add []string) {
	stay := list
	for !slices.Equal(only(staged, stay), stay) {
		stay = stay[:len(stay)-1]
	}
	return distinct(without(staged, stay)), list[len(stay):]
}

// kernelEditor plans, sets and checks the kernel arguments that a change touches.
type kernelEditor struct{ *change }

func (ke kernelEditor) plan(ctx context.Context) error {
	a := &ke.journal.Assignment
	key := kernelKey()
	var (
		wanted    render.KernelArguments
		originals = ke.current.Kernel
	)
	if entry := a.To.Lookup(key); entry != nil {
		filled, err := a.To.Fill(entry, ke.node)
		if err != nil {
			return err
		}
		wanted = *filled.KernelArguments
		if adopts(ke.current, a, key) {
			running, err := ke.system.RunningArguments(ctx)
			if err != nil {
				return err
			}
			originals = kernelOriginals{Added: only(wanted.Present, running)}
		}
		ke.journal.Originals.Kernel = originals
	}
	if !writes(a, key) {
		return nil
	}
	if err := ke.checkNoLockedUpdate(ctx); err != nil {
		return err
	}
	originals.Added = slices.Concat(originals.Added, ke.revived.arguments.Added)
	originals.Removed = slices.Concat(originals.Removed, ke.revived.arguments.Removed)
	staged, err := ke.system.StagedArguments(ctx)
	ke.journal.Kernel, ke.journal.Originals.Kernel = changeArguments(staged, originals, wanted)
	return err
}

func (ke kernelEditor) checkNoLockedUpdate(ctx context.Context) error {
	since, err := ke.system.UpdateLockedSince(ctx)
	if err == nil && !since.IsZero() {
		return ErrUpdateLocked
	}
	return err
}

// set makes the touched arguments of the next boot those of list.
func (ke kernelEditor) set(ctx context.Context, list []string) error {
	err := ke.stage(ctx, list)
	if !errors.Is(err, ErrUpdateLocked) || !ke.rollingBack() {
		return err
	}
	// A rollback cannot wait, since it holds the slot that Zincati needs. Its reboot would drop the update anyway.
	ke.log.Warn("discarding a staged OS update, so that the rollback boots the OS that runs now")
	if err := ke.system.DiscardLockedUpdate(ctx); err != nil {
		return entryError(kernelKey(), err)
	}
	return ke.stage(ctx, list)
}

func (ke kernelEditor) stage(ctx context.Context, list []string) error {
	staged, err := ke.system.StagedArguments(ctx)
	staged = only(staged, ke.journal.Kernel.Touched)
	if err == nil && !slices.Equal(staged, list) {
		remove, add := argumentEdits(staged, list)
		err = ke.system.SetArguments(ctx, remove, add)
	}
	return entryError(kernelKey(), err)
}

// runsWith reports whether this boot has the touched arguments as in list.
func (ke kernelEditor) runsWith(ctx context.Context, list []string) (bool, error) {
	if len(ke.journal.Kernel.Touched) == 0 {
		return true, nil
	}
	running, err := ke.system.RunningArguments(ctx)
	return satisfies(running, ke.journal.Kernel.goal(list)), err
}
