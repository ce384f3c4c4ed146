package osfiles

import (
	"regexp"
	"slices"
	"strings"
)

// udevPair matches one comparison or assignment at the start of what is left of a rule.
var udevPair = regexp.MustCompile(`^[\s,]*([A-Z_]+)(\{[^}]*\})?\s*(==|!=|\+=|:=|=)\s*"([^"\\]*)"[\s,]*`)

func udevExceptions(_ Machine, change Change, usual Verdict) Verdict {
	if !change.isKnown() {
		return rebootUnseen(change)
	}
	// The OS has too many files of rules to list, but few of them are numbered as those of users are.
	const ofTheOS = "99-{systemd,fuse,azure-*,vmware-*,nfs,lvm*}.rules"
	if change.hidesOneOf(ofTheOS) || change.joinsOrLeaves() && !change.hidesOneOf("99-*", "[a-z]*") {
		return reboot(change, "PATH may hide a file of the OS, whose rules have been applied to devices")
	}
	before, wasRepeatable := udevAssignments(change.Old.Text)
	after, isRepeatable := udevAssignments(change.New.Text)
	switch {
	case !wasRepeatable || !isRepeatable:
		return reboot(change, "a rule in PATH may do more when a device appears than it can for one that is there")
	case !containsAll(after, before):
		return reboot(change, "a device keeps what a rule that PATH no longer has gave it")
	}
	return usual
}

// udevAssignments returns each thing that a file sets, together with the devices for which it does, without the value.
// repeatable is false unless the event "change" has the same effect by these rules as a boot.
func udevAssignments(text string) (assignments map[string]bool, repeatable bool) {
	assignments = map[string]bool{}
	joined := strings.ReplaceAll(strings.Join(significantLines(text, "#"), "\n"), "\\\n", "")
	for rule := range strings.Lines(joined) {
		devices, targets, repeatable := parseUdevRule(rule)
		if !repeatable {
			return nil, false
		}
		for _, target := range targets {
			assignments[devices+target] = true
		}
	}
	return assignments, true
}

func parseUdevRule(rule string) (devices string, targets []string, repeatable bool) {
	for rule != "" {
		pair := udevPair.FindStringSubmatch(rule)
		if pair == nil {
			return "", nil, false
		}
		rule = rule[len(pair[0]):]
		key := pair[1]
		attribute := pair[2]
		operator := pair[3]
		value := pair[4]
		compares := operator == "==" || operator == "!="
		switch {
		case key == "ACTION":
			if !matchesAddAndChange(operator, value) {
				return "", nil, false
			}
		case compares && key != "PROGRAM" && key != "IMPORT":
			devices += key + attribute + operator + value + "\x00"
		case slices.Contains([]string{"OWNER", "GROUP", "MODE", "SYMLINK", "ATTR"}, key):
			targets = append(targets, key+attribute)
		default:
			return "", nil, false
		}
	}
	return devices, targets, true
}

func matchesAddAndChange(operator, value string) bool {
	events := strings.Split(value, "|")
	if operator == "!=" {
		return value == "remove"
	}
	return slices.Contains(events, "add") && slices.Contains(events, "change")
}
