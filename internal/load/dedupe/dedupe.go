// Package dedupe removes repeats from a list whose order matters, which slices.Compact cannot do without sorting.
package dedupe

import "slices"

// InOrder keeps the first occurrence of each value. Like slices.DeleteFunc, it reuses the memory of values.
func InOrder[T comparable](values []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(values, func(value T) bool {
		repeated := seen[value]
		seen[value] = true
		return repeated
	})
}
