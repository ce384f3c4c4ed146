package machine

import "slices"

func only(list, of []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return !slices.Contains(of, s) })
}

func without(list, these []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(these, s) })
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
