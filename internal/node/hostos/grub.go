//go:build linux

package hostos

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// oemGrub is the grub.cfg on Flatcar's OEM partition.
type oemGrub struct {
	*host
	file string
}

func (h *host) findOEMGrub() (bootLoader, error) {
	for _, dir := range []string{"/oem", "/usr/share/oem"} {
		resolved, info, err := h.stat(dir)
		if err != nil {
			return nil, err
		}
		if info.Kind == rootfs.Directory {
			return oemGrub{h, path.Join(resolved, "grub.cfg")}, h.fs.CheckMount(resolved)
		}
	}
	return nil, errors.New("kernel arguments go on Flatcar's OEM partition, " +
		"which is at neither /oem nor /usr/share/oem; mount it, or remove them from the config")
}

func (g oemGrub) staged(context.Context) ([]string, error) {
	config, err := g.read(g.file)
	return grubArguments(config), err
}

func (g oemGrub) set(ctx context.Context, remove, add []string) error {
	before, err := g.read(g.file)
	if err != nil {
		return err
	}
	after, err := editGrub(before, remove, add)
	if err != nil || after == before {
		return err
	}
	return g.replace(ctx, g.file, after)
}

// appendLine is the one form that Flatcar's own helper for Ignition reads. Like
// it, this leaves indented lines alone, as they may be under a condition.
var appendLine = regexp.MustCompile(`^(set linux_append=")([^"]*)("(?:\s+#.*)?\s*)$`)

func isEarlierValue(word string) bool { return word == "$linux_append" || word == "${linux_append}" }

func grubArguments(config string) []string {
	var arguments []string
	for line := range strings.Lines(config) {
		match := appendLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		earlier := arguments
		arguments = nil
		for word := range strings.FieldsSeq(match[2]) {
			if isEarlierValue(word) {
				arguments = append(arguments, earlier...)
			} else {
				arguments = append(arguments, word)
			}
		}
	}
	return arguments
}

// editGrub changes only the lines that hold an argument to remove, and adds one at the end.
func editGrub(config string, remove, add []string) (string, error) {
	for _, argument := range add {
		// GRUB would expand these, or hand them to the kernel with backslashes added.
		if strings.ContainsAny(argument, `"'$\ `) || strings.ContainsFunc(argument, unicode.IsControl) {
			return "", errors.New(`on Flatcar a kernel argument cannot hold quotes, spaces, "$" or "\"; write it without them`)
		}
	}
	var edited strings.Builder
	for line := range strings.Lines(config) {
		edited.WriteString(withoutArguments(line, remove))
	}
	if len(add) == 0 {
		return edited.String(), nil
	}
	return withLine(edited.String(), `set linux_append="$linux_append `+strings.Join(add, " ")+`"`), nil
}

func withoutArguments(line string, remove []string) string {
	match := appendLine.FindStringSubmatch(line)
	if match == nil {
		return line
	}
	words := strings.Fields(match[2])
	kept := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return slices.Contains(remove, word) })
	switch {
	case len(kept) == len(words):
		return line
	case len(kept) == 1 && isEarlierValue(kept[0]):
		return ""
	default:
		return match[1] + strings.Join(kept, " ") + match[3]
	}
}
