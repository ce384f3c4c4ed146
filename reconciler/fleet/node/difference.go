package node

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/render"
)

// Difference is an entry that is not on the machine as a config says.
type Difference struct {
	Key     render.Key
	Aspects Aspects
	// Own is the one of the Aspects that holds the node's own data, if any, such as a
	// password that its user has changed. Only an assignment's Reset puts it back.
	Own Aspect
	// Repairs counts how often the entry was repaired in the last day.
	Repairs int
	// Revived names the paths, or the fields of an account, that are revived, or may be.
	Revived []string
	// Service is that of a revived quadlet which names its own.
	Service string
}

// Missing reports whether nothing of the entry is there at all.
func (d Difference) Missing() bool { return d.Aspects.Only(AspectMissing) }

// OnlyOwn reports whether the entry differs in nothing but the node's own data.
func (d Difference) OnlyOwn() bool { return d.Own != "" && d.Aspects.Only(d.Own) }

// IsRevived reports whether anything of the entry is revived, or may be.
func (d Difference) IsRevived() bool {
	return d.Aspects.Has(AspectRevived) || d.Aspects.Has(AspectMaybeRevived)
}

// Aspect is one respect in which an entry can differ. Its value is shown to users and stored
// in NodeConfigs, where a controller of another version reads it, so it must not change.
type Aspect string

// The aspects of any entry.
const (
	AspectMissing Aspect = "missing"
	// AspectPath means that a path of the entry cannot be reached or read.
	AspectPath Aspect = "path"
	// AspectRevived means that something which an earlier config had is back, as after the boot of an older ostree
	// deployment. The entry need not be in the config any more.
	AspectRevived Aspect = "revived"
	// AspectMaybeRevived is AspectRevived where somebody may as well have put the thing back on purpose. Only an
	// assignment's Reset removes it.
	AspectMaybeRevived Aspect = "possibly revived"
)

// The aspects of a file, directory or link.
const (
	AspectKind     Aspect = "kind"
	AspectContents Aspect = "contents"
	AspectTarget   Aspect = "target"
	AspectMode     Aspect = "mode"
	AspectOwner    Aspect = "owner"
)

// The aspects of a unit, besides those of its file.
const (
	AspectMask       Aspect = "mask"
	AspectDropins    Aspect = "drop-ins"
	AspectEnablement Aspect = "enablement"
)

// The aspects of a user or group.
const (
	// AspectExists means that an account is there although it should not be.
	AspectExists       Aspect = "exists"
	AspectUID          Aspect = "uid"
	AspectGID          Aspect = "gid"
	AspectPrimaryGroup Aspect = "primary group"
	AspectGroups       Aspect = "groups"
	AspectGecos        Aspect = "gecos"
	AspectHome         Aspect = "home"
	AspectShell        Aspect = "shell"
	AspectPassword     Aspect = "password hash"
	AspectSSHKeys      Aspect = "SSH keys"
)

// AspectRunningArguments means that the running kernel's command line is not as declared.
const AspectRunningArguments Aspect = "running arguments"

// Aspects are all the respects in which one entry differs.
type Aspects []Aspect

const aspectSeparator = ", "

// ParseAspects reads what String returns. An aspect that only a newer agent knows is kept as it is.
func ParseAspects(text string) Aspects {
	if text == "" {
		return nil
	}
	var aspects Aspects
	for word := range strings.SplitSeq(text, aspectSeparator) {
		aspects = append(aspects, Aspect(word))
	}
	return aspects
}

// String lists the aspects, as in "contents, mode".
func (a Aspects) String() string {
	words := make([]string, len(a))
	for i, aspect := range a {
		words[i] = string(aspect)
	}
	return strings.Join(words, aspectSeparator)
}

// Has reports whether an aspect is among them.
func (a Aspects) Has(aspect Aspect) bool { return slices.Contains(a, aspect) }

// Only reports whether they are this one aspect and no other.
func (a Aspects) Only(aspect Aspect) bool { return len(a) == 1 && a[0] == aspect }
