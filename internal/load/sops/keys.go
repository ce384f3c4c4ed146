package sops

import (
	"errors"
	"fmt"
	"strings"

	"filippo.io/age"
)

// Keys are private age keys.
type Keys struct {
	byRecipient map[string]age.Identity
}

// ParseKeys reads what age-keygen writes, or several such files in a row. A line may hold several keys, as
// SOPS_AGE_KEY may. It passes over the keys of plugins, which a person's file can hold beside others.
func ParseKeys(text []byte) (Keys, error) {
	keys := Keys{byRecipient: map[string]age.Identity{}}
	for i, line := range strings.Split(string(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			if err := keys.add(word); err != nil {
				return Keys{}, fmt.Errorf("line %d of the age keys %w", i+1, err)
			}
		}
	}
	if len(keys.byRecipient) == 0 {
		return Keys{}, errors.New("the age keys hold none from age-keygen, and Simmer runs no plugin")
	}
	return keys, nil
}

// add quotes neither the key nor age's errors, which can hold a part of it.
func (k Keys) add(word string) error {
	if key, err := age.ParseX25519Identity(word); err == nil {
		k.byRecipient[key.Recipient().String()] = key
		return nil
	}
	if key, err := age.ParseHybridIdentity(word); err == nil {
		k.byRecipient[key.Recipient().String()] = key
		return nil
	}
	switch {
	case strings.HasPrefix(word, "AGE-PLUGIN-"):
		return nil
	case strings.HasPrefix(word, "age1"):
		return errors.New("is a public key; give the private one, which starts with AGE-SECRET-KEY-")
	case strings.HasPrefix(word, "-----BEGIN"), strings.HasPrefix(word, "age-encryption.org/"):
		return errors.New("starts an SSH key or one with a passphrase; Simmer takes only a plain key from age-keygen")
	}
	return errors.New("is not a key as age-keygen writes it")
}
