package render

import (
	"bytes"
	"maps"

	"github.com/simmer-gitops/simmer/internal/text/redact"
)

// NamedSecrets returns the secrets that the pool's configs have a placeholder for, if only for first boot.
func (r Rendered) NamedSecrets() map[string]bool { return r.secrets }

func namedSecrets(results []compiled) map[string]bool {
	named := map[string]bool{}
	for _, result := range results {
		for _, bound := range result.bindings {
			if bound.secret {
				named[markPattern.FindStringSubmatch(bound.text)[1]] = true
			}
		}
	}
	return named
}

// withoutSecrets masks the pool's secrets in a download's error, which can name a host that one is part of.
func (p *Pool) withoutSecrets(err error) error {
	var values []string
	for _, value := range p.Secrets {
		values = append(values, string(value))
	}
	return redact.Error(err, func(message string) string { return redact.Values(message, values) })
}

// SetCiphertexts gives a config that was just rendered the secrets that are in git, by name and as git has them.
// Diff goes by these where it lacks a value. No node stores them, so encrypting a value again changes nothing there.
func (c *Config) SetCiphertexts(ciphertexts map[string]string) { c.ciphertexts = ciphertexts }

// secretChanges are the secrets that differ between two configs.
type secretChanges struct {
	// rotated have another value, and reencrypted another ciphertext and no values to compare.
	rotated, reencrypted map[string]bool
}

func compareSecrets(from, to *Config) secretChanges {
	changes := secretChanges{rotated: map[string]bool{}, reencrypted: map[string]bool{}}
	if from.ciphertexts != nil && to.ciphertexts != nil {
		// A secret that only one side has in git may have had any value outside it.
		names := maps.Clone(from.ciphertexts)
		maps.Copy(names, to.ciphertexts)
		for name := range names {
			if from.ciphertexts[name] != to.ciphertexts[name] {
				changes.reencrypted[name] = true
			}
		}
	}
	for name, value := range to.Secrets {
		if old, isKnown := from.Secrets[name]; isKnown {
			delete(changes.reencrypted, name)
			if !bytes.Equal(old, value) {
				changes.rotated[name] = true
			}
		}
	}
	return changes
}

// in returns the Rotated and the Unconfirmed of a Change to an entry.
func (s secretChanges) in(entry *Entry) (rotated, unconfirmed []string) {
	if len(s.rotated)+len(s.reencrypted) == 0 {
		return nil, nil
	}
	for _, name := range entry.Placeholders() {
		if s.reencrypted[name] {
			unconfirmed = append(unconfirmed, name)
		}
		if s.reencrypted[name] || s.rotated[name] {
			rotated = append(rotated, name)
		}
	}
	return rotated, unconfirmed
}
