package machine

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/render"
)

// hugePages is the setting whose arguments come in pairs: a count is for the last size before it.
const hugePages = "hugepages"

// parameterOf returns the name of an argument. To the kernel, a hyphen in it is the same as an underscore.
func parameterOf(argument string) string {
	parameter, _, _ := strings.Cut(argument, "=")
	return strings.ReplaceAll(parameter, "-", "_")
}

// settingOf names what an argument sets. The order of the arguments of one setting decides what they mean.
func settingOf(argument string) string {
	switch parameter := parameterOf(argument); parameter {
	case "hugepagesz", "default_hugepagesz":
		return hugePages
	case "quiet", "debug":
		return "loglevel"
	case "ro":
		return "rw"
	default:
		return parameter
	}
}

// valuesOf returns the arguments in line that share a setting with one of named.
func valuesOf(line, named []string) []string {
	return slices.DeleteFunc(slices.Clone(line), func(argument string) bool {
		return !slices.ContainsFunc(named, func(n string) bool { return settingOf(n) == settingOf(argument) })
	})
}

// satisfies reports whether a command line has the wanted arguments, in an order that means what theirs does.
func satisfies(line []string, wanted render.KernelArguments) bool {
	present := dedupe.InOrder(slices.Clone(wanted.Present))
	return len(only(line, wanted.Absent)) == 0 &&
		hasEachSettingInOrder(line, present) &&
		len(without(pageCounts(wanted.Present), pageCounts(line))) == 0 &&
		wereAppendedInOrder(line, present)
}

func hasEachSettingInOrder(line, present []string) bool {
	next := map[string]int{}
	for _, argument := range present {
		setting := settingOf(argument)
		found := slices.Index(line[next[setting]:], argument)
		if found < 0 {
			return false
		}
		next[setting] += found + 1
	}
	return true
}

// pageCounts returns each count of huge pages together with the size that it is for.
func pageCounts(line []string) []string {
	var pairs []string
	size := ""
	for _, argument := range line {
		switch parameter := parameterOf(argument); {
		case parameter == "hugepagesz":
			size = argument
		case parameter == "default_hugepagesz":
			size = ""
		case parameter == hugePages && size != "":
			pairs = append(pairs, size+" "+argument)
		}
	}
	return pairs
}

// wereAppendedInOrder compares the order across all parameters, as far as Ignition keeps it. Ignition appends the
// missing arguments in one run, and leaves those that the OS has where they are. So an argument may be out of order
// if it stands apart from that run, or is one that OS images bring.
func wereAppendedInOrder(line, present []string) bool {
	var run []string
	for _, argument := range slices.Backward(line) {
		if !slices.Contains(present, argument) {
			if len(run) > 0 {
				break
			}
			continue
		}
		// A setting with several values has been compared by itself.
		if !comesWithImages(argument) && len(valuesOf(line, []string{argument})) == 1 {
			run = slices.Insert(run, 0, argument)
		}
	}
	return slices.Equal(run, only(present, run))
}

// comesWithImages reports whether the images of CoreOS or Flatcar, or their installers, set an argument's parameter.
func comesWithImages(argument string) bool {
	parameter := parameterOf(argument)
	module, _, _ := strings.Cut(parameter, ".")
	switch module {
	case "coreos", "flatcar", "ignition", "mount", "rd", "verity":
		return true
	}
	switch parameter {
	case "boot", "ostree", "ro", "root", "rootdelay", "rootflags", "rw",
		"console", "consoleblank", "earlyprintk", "quiet",
		"fips", "mitigations", "random.trust_cpu", "security", "selinux",
		"ip", "modprobe.blacklist", "net.ifnames", "nvme_core.io_timeout",
		"cgroup_no_v1", "psi", "systemd.unified_cgroup_hierarchy":
		return true
	}
	return false
}

// withArguments ends line with present. A value that followed one of those, of the same setting, still does.
func withArguments(line, present []string) []string {
	var result []string
	leaders := map[string]int{}
	followers := map[int][]string{}
	for _, argument := range line {
		leader, isLed := leaders[settingOf(argument)]
		switch {
		case slices.Contains(present, argument):
			leaders[settingOf(argument)] = leaderFor(argument, present)
		case isLed:
			followers[leader] = append(followers[leader], argument)
		default:
			result = append(result, argument)
		}
	}
	for i, argument := range present {
		result = append(append(result, argument), followers[i]...)
	}
	return result
}

// leaderFor returns the place in present after which the values go that followed one of its arguments.
func leaderFor(argument string, present []string) int {
	leader := slices.Index(present, argument)
	if settingOf(argument) != hugePages {
		return leader
	}
	// Nothing may come between a size and its count.
	for i, other := range present {
		if settingOf(other) == hugePages {
			leader = i
		}
	}
	return leader
}
