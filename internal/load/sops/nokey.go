package sops

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// noKey is ErrNoKey with the public keys of both sides, by which a person can tell which key is wanted.
func (f *File) noKey(keys Keys) error {
	var recipients []string
	for _, wrapped := range f.metadata.Age {
		recipients = append(recipients, wrapped.Recipient)
	}
	return fmt.Errorf("%w: its recipients are %s, and the keys here are for %s",
		ErrNoKey, listRecipients(recipients), listRecipients(slices.Sorted(maps.Keys(keys.byRecipient))))
}

// listRecipients cuts each to the length of an X25519 recipient, since a post-quantum one fills a screen.
func listRecipients(recipients []string) string {
	const most, length = 5, 62
	var shown []string
	for _, recipient := range recipients[:min(most, len(recipients))] {
		if len(recipient) > length {
			recipient = recipient[:length] + "..."
		}
		shown = append(shown, fmt.Sprintf("%q", recipient))
	}
	if len(recipients) > most {
		shown = append(shown, fmt.Sprintf("%d more", len(recipients)-most))
	}
	return strings.Join(shown, ", ")
}
