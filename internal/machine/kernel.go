package machine

import (
	"context"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/render"
)

func kernelKey() render.Key {
	return render.Key{Kind: render.KindKernelArguments, Name: string(render.KindKernelArguments)}
}

// kernelOriginals are the arguments that a config has added to the machine's own, and taken from them.
type kernelOriginals struct {
	Added   []string `json:"added,omitempty"`
	Removed []string `json:"removed,omitempty"`
}

// kernelChange gives the command line before and after, of the Touched arguments alone.
type kernelChange struct {
	Touched []string `json:"touched,omitempty"`
	Before  []string `json:"before,omitempty"`
	After   []string `json:"after,omitempty"`
}

func only(list, of []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return !slices.Contains(of, s) })
}

func without(list, these []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(these, s) })
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// satisfies minds order only among the values of one parameter, as console=:
// Ignition does not move an argument that the OS has already.
func satisfies(line []string, wanted render.KernelArguments) bool {
	if len(only(line, wanted.Absent)) > 0 {
		return false
	}
	next := map[string]int{}
	for i, argument := range wanted.Present {
		if slices.Contains(wanted.Present[:i], argument) {
			continue
		}
		parameter, _, _ := strings.Cut(argument, "=")
		found := slices.Index(line[next[parameter]:], argument)
		if found < 0 {
			return false
		}
		next[parameter] += found + 1
	}
	return true
}

// goal is what the running command line must satisfy once list is set.
func (c kernelChange) goal(list []string) render.KernelArguments {
	return render.KernelArguments{Present: list, Absent: without(c.Touched, list)}
}

func changeArguments(staged []string, was kernelOriginals, wanted render.KernelArguments) (kernelChange, kernelOriginals) {
	own := append(without(staged, was.Added), without(was.Removed, staged)...)
	touched := distinct(slices.Concat(was.Added, was.Removed, wanted.Present, wanted.Absent))
	after := append(without(only(own, touched), slices.Concat(wanted.Present, wanted.Absent)), wanted.Present...)
	return kernelChange{touched, only(staged, touched), after},
		kernelOriginals{Added: without(wanted.Present, own), Removed: only(own, wanted.Absent)}
}

func (r *run) planKernel(ctx context.Context) error {
	a, key := &r.journal.Assignment, kernelKey()
	var (
		wanted    render.KernelArguments
		originals = r.current.Kernel
	)
	if entry := a.To.Lookup(key); entry != nil {
		filled, err := a.To.Fill(entry, r.node)
		if err != nil {
			return err
		}
		wanted = *filled.KernelArguments
		if adopts(r.current, a, key) {
			running, err := r.system.RunningArguments(ctx)
			if err != nil {
				return err
			}
			originals = kernelOriginals{Added: only(wanted.Present, running)}
		}
		r.journal.Originals.Kernel = originals
	}
	if !writes(a, key) {
		return nil
	}
	staged, err := r.system.StagedArguments(ctx)
	r.journal.Kernel, r.journal.Originals.Kernel = changeArguments(staged, originals, wanted)
	return err
}

// setArguments makes the touched arguments of the next boot those of list.
func (r *run) setArguments(ctx context.Context, list []string) error {
	staged, err := r.system.StagedArguments(ctx)
	if staged = only(staged, r.journal.Kernel.Touched); err == nil && !slices.Equal(staged, list) {
		err = r.system.SetArguments(ctx, distinct(staged), list)
	}
	return about(kernelKey(), err)
}

// runsWith reports whether this boot has the touched arguments as in list.
func (r *run) runsWith(ctx context.Context, list []string) (bool, error) {
	if len(r.journal.Kernel.Touched) == 0 {
		return true, nil
	}
	running, err := r.system.RunningArguments(ctx)
	return satisfies(running, r.journal.Kernel.goal(list)), err
}
