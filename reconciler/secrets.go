package reconciler

import (
	"bytes"
	"errors"

	"github.com/simmer-gitops/simmer/internal/credentials/secrets"
	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// secretInputs are what one load has read besides the commit. They can change while that stays the same.
type secretInputs struct {
	// files are those of Options.SecretsDir, by name; nil for one that could not be read.
	files map[string][]byte
	// keys are the age keys, if readKeys is set; nil if they could not be read.
	keys     []byte
	readKeys bool
	// values are all the secrets, wherever they come from.
	values []string
}

// readsSecrets is false for a command that only looks, and was given no way to any secret.
func (w *watcher) readsSecrets() bool {
	return w.downloads != nil || w.options.SecretsDir != "" || w.options.AgeKeys.Read != nil
}

// secretOptions let a load read secrets, and record in read what it has got.
func (w *watcher) secretOptions(read *secretInputs) policy.Options {
	isLoop := w.downloads != nil
	read.files = map[string][]byte{}
	options := policy.Options{
		AgeKeys:   policy.AgeKeys{Required: isLoop || w.options.AgeKeys.Required},
		Decrypted: func(value []byte) { read.values = append(read.values, string(value)) },
	}
	if isLoop || w.options.SecretsDir != "" {
		options.Secret = func(name string) ([]byte, error) {
			value, err := secrets.Dir(w.options.SecretsDir).Read(name)
			read.files[name] = value
			read.values = append(read.values, string(value))
			return value, err
		}
	}
	if w.options.AgeKeys.Read != nil {
		options.AgeKeys.Read = func() (keys []byte, err error) {
			read.keys, err = w.options.AgeKeys.Read()
			read.readKeys = true
			return read.keys, err
		}
	}
	return options
}

func (w *watcher) secretsChanged() bool {
	last := w.last.secrets
	for name, known := range last.files {
		if value, _ := secrets.Dir(w.options.SecretsDir).Read(name); !bytes.Equal(value, known) {
			return true
		}
	}
	if !last.readKeys {
		return false
	}
	keys, _ := w.options.AgeKeys.Read()
	return !bytes.Equal(keys, last.keys)
}

// masked takes the secrets out of a download's error, which can name a host that one is part of.
func (l *loaded) masked(err error) error {
	return redact.Error(err, func(message string) string { return redact.Values(message, l.secrets.values) })
}

// lackOfSecrets names a pool that lacks secrets although this reconciler has nodes in it, or returns nil.
func lackOfSecrets(observation fleet.Observation) error {
	for target := range observation.All() {
		if target.Peer == nil && target.Hold.Kind == fleet.MissingSecret {
			return errors.New(target.Hold.String())
		}
	}
	return nil
}
