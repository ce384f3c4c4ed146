package osfiles

import (
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/glob"
)

// tmpfilesLine is a line of tmpfiles.d.
type tmpfilesLine struct {
	// kind is the type with its modifiers, as in "L+".
	kind, path string
	// fields are the mode, user, group and age. One that is left out is "-".
	fields   [4]string
	argument string
}

func tmpfilesOfTheOS() []string {
	return []string{
		"{credstore,etc,home,journal-nocow,legacy,portables,provision,static-nodes-permissions,tmp,var,x11}.conf",
		"{systemd,baselayout,flatcar,coreos,ostree,rpm-ostree,pkg-,selinux,console-login}*.conf",
		"{podman,containers,docker,chrony,dbus,sudo,pam,lvm2,mdadm,zincati,root-bash,issuegen,xtables-lock}.conf",
	}
}

func parseTmpfiles(text string) (lines []tmpfilesLine, understood bool) {
	for _, line := range significantLines(text, "#") {
		words := strings.Fields(line)
		if len(words) < 2 || strings.ContainsAny(strings.Join(words[:min(len(words), 6)], ""), `"'\`) {
			return nil, false
		}
		parsed := tmpfilesLine{kind: words[0], path: path.Clean(words[1]), fields: [4]string{"-", "-", "-", "-"}}
		copy(parsed.fields[:], words[2:])
		for _, word := range words[:min(len(words), 6)] {
			line = strings.TrimSpace(strings.TrimPrefix(line, word))
		}
		parsed.argument = line
		lines = append(lines, parsed)
	}
	return lines, true
}

func tmpfilesExceptions(_ Machine, change Change, usual Verdict) Verdict {
	before, wasUnderstood := parseTmpfiles(change.Old.Text)
	after, isUnderstood := parseTmpfiles(change.New.Text)
	if !change.isKnown() || !wasUnderstood || !isUnderstood {
		return rebootUnseen(change)
	}
	if change.hidesOneOf(tmpfilesOfTheOS()...) {
		return reboot(change, "PATH hides a file of the OS, whose lines have been carried out")
	}
	added := linesOnlyIn(after, before)
	dropped := linesOnlyIn(before, after)
	if !addsAndDropsLive(added, dropped) {
		return reboot(change, "a line of PATH acts only at boot, or what it has done lasts until then")
	}
	switch {
	case len(added) == 0:
		return nothing(change, "PATH has no new line, and a boot would leave what its old ones have made")
	case slices.ContainsFunc(after, tmpfilesLine.harmsWhenRepeated):
		return reboot(change, "a line of PATH would replace or append to a file that is in use")
	}
	for _, line := range added {
		usual.Writes = append(usual.Writes, line.path)
	}
	return usual
}

func linesOnlyIn(lines, others []tmpfilesLine) []tmpfilesLine {
	inOthers := map[tmpfilesLine]bool{}
	for _, line := range others {
		inOthers[line] = true
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line tmpfilesLine) bool { return inOthers[line] })
}

func addsAndDropsLive(added, dropped []tmpfilesLine) bool {
	type subject struct{ kind, path string }
	edited := map[subject]bool{}
	successors := map[subject]tmpfilesLine{}
	for _, line := range added {
		successors[subject{line.kind, line.path}] = line
	}
	for _, line := range dropped {
		successor, found := successors[subject{line.kind, line.path}]
		edited[subject{line.kind, line.path}] = found
		isOverridden := found && successor.overrides(line)
		if !line.outlastsBoot() && !isOverridden {
			return false
		}
	}
	return !slices.ContainsFunc(added, func(line tmpfilesLine) bool {
		// A rollback could not restore what a new "w" line has overwritten.
		isNewWrite := line.kind[0] == 'w' && !edited[subject{line.kind, line.path}]
		return isNewWrite || line.actsOnlyAtBoot()
	})
}

// actsOnlyAtBoot is true of the lines that need --boot or --remove.
func (l tmpfilesLine) actsOnlyAtBoot() bool { return strings.ContainsAny(l.kind, "!rRD") }

func (l tmpfilesLine) harmsWhenRepeated() bool {
	replaces := strings.Contains(l.kind, "+") && strings.ContainsAny(l.kind, "fwpcb")
	return !l.actsOnlyAtBoot() && (replaces || l.kind[0] == 'F')
}

// outlastsBoot reports whether the line's path is on a disk, where a boot undoes nothing.
func (l tmpfilesLine) outlastsBoot() bool {
	const onDisk = "/{etc,var,home,root,opt,srv,usr/local}/**"
	return glob.Match(onDisk, l.path) && !glob.Match("/var/{run,lock}/**", l.path)
}

// overrides reports whether a line leaves nothing of what an earlier one of its type has done to the same path.
func (l tmpfilesLine) overrides(earlier tmpfilesLine) bool {
	for i, field := range l.fields[:3] {
		// A colon limits a field to new files, and a tilde masks the mode by the one that is there.
		if field != earlier.fields[i] && strings.ContainsAny(field[:1], "-:~") {
			return false
		}
	}
	return l.argument == earlier.argument || l.kind == "w" || l.kind == "w-" || l.kind == "L+"
}
