package render

import (
	"path"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
)

// checkEntries finds what Ignition's parser lets pass, and no machine could take.
func checkEntries(entries []Entry, pool *Pool) (faults diag.List) {
	for i := range entries {
		if problem := problemOf(&entries[i], pool); problem != "" {
			faults.Errorf(entries[i].Origin(), "%s", problem)
		}
	}
	if faults.HasErrors() {
		return faults
	}
	return checkPaths(entries)
}

func problemOf(entry *Entry, pool *Pool) string {
	for _, name := range entry.Placeholders() {
		if !strings.Contains(pool.binding(name).text, mark(name)) {
			return "the text " + markPrefix + " is reserved for Simmer's own use"
		}
	}
	switch {
	case len(entry.Name) > maxPath || strings.Contains(entry.Name, "\x00"):
		return "a path or name has at most 4096 characters, and no NUL"
	case entry.Kind == KindMountUnit && strings.Contains(entry.Name, strings.ReplaceAll(markPrefix, "~", `\x7e`)):
		return "with_mount_unit cannot name a unit after ${node.name}; write the mount unit yourself"
	case entry.User != nil || entry.Group != nil:
		if entry.Name == "" || entry.Name[0] == '-' || strings.ContainsAny(entry.Name, ":/, \t\n") {
			return "an account needs a name that does not start with a dash, and holds no colon, slash, comma or white space"
		}
	case entry.Unit != nil:
		names := entry.Name + strings.Join(mapSlice(entry.Unit.Dropins, func(d Dropin) string { return d.Name }), "")
		if strings.ContainsAny(names, "/ \t\n\x00") {
			return "the name of a unit or drop-in cannot hold a slash or white space"
		}
	}
	return ""
}

// checkPaths finds entries that are sound alone and clash once they are merged.
func checkPaths(entries []Entry) (faults diag.List) {
	owners := map[string]*Entry{}
	claim := func(name string, entry *Entry) {
		if other := owners[name]; other != nil {
			faults.Errorf(entry.Origin(), "%s and %s (%s) both write %s; keep one", entry.Key, other.Key, other.Origin().FileLine(), name)
		}
		owners[name] = entry
	}
	for i := range entries {
		entry := &entries[i]
		if entry.Kind.IsPath() {
			claim(entry.Name, entry)
		}
		if entry.Unit == nil {
			continue
		}
		if entry.Unit.Contents != "" {
			claim("/etc/systemd/system/"+entry.Name, entry)
		}
		for _, dropin := range entry.Unit.Dropins {
			claim("/etc/systemd/system/"+entry.Name+".d/"+unmark(dropin.Name), entry)
		}
	}
	for name, entry := range owners {
		for parent := path.Dir(name); parent != "/" && parent != "."; parent = path.Dir(parent) {
			if above := owners[parent]; above != nil && above.Kind != KindDirectory && (entry.Kind.IsPath() || above.Kind == KindFile) {
				faults.Errorf(entry.Origin(), "%s lies below %s (%s), which is not a directory", entry.Key, above.Key, above.Origin().FileLine())
			}
		}
	}
	return faults
}
