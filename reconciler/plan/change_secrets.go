package plan

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/render"
)

// describeRotation names the secrets that an entry changes for. It warns if any of that may not come about.
func (b *builder) describeRotation(change render.Change) (details []string) {
	for _, name := range change.Rotated {
		if !slices.Contains(change.Unconfirmed, name) {
			details = append(details, fmt.Sprintf("the secret %s has a new value", name))
			continue
		}
		details = append(details, fmt.Sprintf("the secret %s has a new ciphertext", name))
		b.warn("each new ciphertext counts as a new value, so this is the worst case: " +
			"a secret that was only encrypted again, as all are by `sops rotate`, disturbs no node")
	}
	return details
}
