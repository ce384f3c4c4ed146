package nodediff

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/render"
)

// secretValues are the lines of some secrets, since a diff is masked line by line.
type secretValues []string

func newSecretValues(secrets []render.Secret) secretValues {
	var values secretValues
	for _, secret := range secrets {
		for line := range strings.Lines(string(secret)) {
			if line = strings.TrimSpace(line); line != "" {
				values = append(values, line)
			}
		}
	}
	return values
}

func (s secretValues) mask(text string) string { return redact.Values(text, s) }

func (s secretValues) areIn(text string) bool {
	return slices.ContainsFunc(s, func(value string) bool { return strings.Contains(text, value) })
}

// masker masks the lines of two versions of one file.
type masker struct {
	// all are the node's secrets, and used those that the file is declared with.
	all, used secretValues
	// declared are the lines of the config's version.
	declared sets.Set[string]
	// harmless are the lines that are left of both versions once all that looks like a credential is masked.
	harmless sets.Set[string]
	// secretIsEdited is set if the node lacks a line that has a secret. Any new line may then hold another value of it.
	secretIsEdited bool
}

func linesOf(text string) sets.Set[string] { return sets.New(strings.Split(text, "\n")...) }

func newMasker(all, used secretValues, want, have string) masker {
	m := masker{all: all, used: used, declared: linesOf(want)}
	m.harmless = linesOf(redact.Text(all.mask(want))).Union(linesOf(redact.Text(all.mask(have))))
	m.secretIsEdited = slices.ContainsFunc(m.declared.Difference(linesOf(have)).UnsortedList(), used.areIn)
	return m
}

func (m masker) line(text string) string {
	masked := redact.Text(m.all.mask(text))
	switch {
	case m.secretIsEdited && !m.declared.Has(text):
		return redact.Mask
	case m.used.areIn(strings.ReplaceAll(masked, redact.Mask, "\n")):
		// The value is too short to be masked by itself.
		return redact.Mask
	case !m.harmless.Has(masked):
		// The line is part of something longer, such as a private key.
		return redact.Mask
	}
	return masked
}
