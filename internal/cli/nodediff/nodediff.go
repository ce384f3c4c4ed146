// Package nodediff prints how a machine differs from its config, for `simmer diff`.
package nodediff

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/text/inert"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/render"
)

// Options say how a diff is shown.
type Options struct {
	ShowSecrets bool
	Palette     plan.Palette
}

// Text gives the differences of one node.
func Text(node string, inspection machine.Inspection, options Options) string {
	p := printer{Options: options, node: node, inspection: inspection, secrets: newSecretValues(inspection.Secrets)}
	switch {
	case inspection.Config == nil:
		p.say("%s is in the middle of a change; try again once that has ended.", node)
	case len(inspection.Entries) == 0:
		p.say("%s does not differ from %s.", node, inspection.Config.ID)
	case inspection.FirstSeen:
		p.say("%s is first seen, and differs from %s.", node, inspection.Config.ID)
	default:
		p.say("%s has drifted from %s.", node, inspection.Config.ID)
	}
	for _, entry := range inspection.Entries {
		p.entry(entry)
	}
	if p.hasHidden {
		p.out.WriteString("\n")
		p.say("What may be secret is left out; --show-secrets shows it.")
	}
	return p.out.String()
}

// printer is the state of one call to Text.
type printer struct {
	Options
	node       string
	inspection machine.Inspection
	secrets    secretValues
	out        strings.Builder
	hasHidden  bool
}

func (p *printer) say(format string, args ...any) {
	p.out.WriteString(inert.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (p *printer) entry(inspected machine.InspectedEntry) {
	declared := p.inspection.Config.Lookup(inspected.Key)
	p.out.WriteString("\n")
	if declared == nil {
		p.say("%s, which git has removed: %s", inspected.Key, inspected.Aspects)
	} else {
		p.say("%s: %s", inspected.Key, inspected.Aspects)
	}
	for _, path := range inspected.Paths {
		for _, remark := range path.Remarks {
			p.say("  %s: %s", path.Path, p.shown(remark, p.secrets.mask(remark)))
		}
		p.contents(declared, path)
	}
}

// shown picks the text or its masked form.
func (p *printer) shown(text, masked string) string {
	if p.ShowSecrets {
		return text
	}
	p.hasHidden = p.hasHidden || masked != text
	return masked
}

func (p *printer) contents(declared *render.Entry, path machine.InspectedPath) {
	withheld := whyWithheld(p.inspection.Config, declared, path)
	switch {
	case bytes.Equal(path.Want, path.Have):
	case isBinary(path.Want) || isBinary(path.Have):
		p.say("  %s: binary, with %d bytes on the node and %d in the config", path.Path, len(path.Have), len(path.Want))
	case withheld != "" && !p.ShowSecrets:
		p.hasHidden = true
		p.say("  %s: contents withheld: %s", path.Path, withheld)
	default:
		p.unified(declared, path)
	}
}

func isBinary(data []byte) bool { return !utf8.Valid(data) || bytes.ContainsRune(data, 0) }

// whyWithheld goes by the rules of a plan, and also by the mode that a file has on the node.
func whyWithheld(config *render.Config, declared *render.Entry, path machine.InspectedPath) string {
	if declared == nil {
		return "the config no longer says which secrets it holds"
	}
	const othersRead = 0o004
	if declared.Unit != nil && path.Mode&othersRead == 0 {
		return "the file is not world-readable"
	}
	if declared.File == nil {
		return ""
	}
	mode := path.Mode
	if declared.File.Mode != nil {
		mode &= *declared.File.Mode
	}
	asFound := render.EntryWithKey(declared.Key)
	asFound.File.Mode = &mode
	return plan.WhyWithheld(config, asFound)
}

// unified compares the texts as they are and masks afterwards, so that a changed secret still shows as a changed line.
func (p *printer) unified(declared *render.Entry, path machine.InspectedPath) {
	want := string(path.Want)
	have := string(path.Have)
	masker := newMasker(p.secrets, usedSecrets(p.inspection.Config, declared), want, have)
	masker.secretIsEdited = masker.secretIsEdited || p.mayHoldFormerSecret(declared, path)
	p.say("--- %s (config)", path.Path)
	p.say("+++ %s (%s)", path.Path, p.node)
	const headerLines = 2
	lines := strings.Split(strings.TrimSuffix(udiff.Unified("", "", want, have), "\n"), "\n")
	for _, line := range lines[headerLines:] {
		if sign, text := line[:1], line[1:]; sign != "@" && sign != `\` {
			line = sign + p.shown(text, masker.line(text))
		}
		p.out.WriteString(p.Palette.DiffLine(line) + "\n")
	}
}

// mayHoldFormerSecret reports whether a file was provisioned with a secret that its entry no longer accounts for.
func (p *printer) mayHoldFormerSecret(declared *render.Entry, path machine.InspectedPath) bool {
	return slices.ContainsFunc(p.inspection.BornWith[path.Path], func(place render.SecretPlace) bool {
		isUsed := declared != nil && slices.Contains(declared.Placeholders(), place.Name)
		return !isUsed || !place.Holds(path.Have, p.inspection.Config.Secrets[place.Name])
	})
}

func usedSecrets(config *render.Config, entry *render.Entry) secretValues {
	if entry == nil {
		return nil
	}
	var used []render.Secret
	for _, name := range entry.Placeholders() {
		used = append(used, config.Secrets[name])
	}
	return newSecretValues(used)
}
