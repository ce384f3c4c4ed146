package fleet

import (
	"fmt"

	"github.com/simmer-gitops/simmer/policy"
)

// LackOfSecrets says which secrets a pool lacks. It is zero if there is none, or no pool.
func LackOfSecrets(pool *policy.Pool) Reason {
	if !pool.LacksSecrets() {
		return Reason{}
	}
	var missing []string
	for _, secret := range pool.MissingSecrets {
		missing = append(missing, secret.Message)
	}
	return Reason{Kind: MissingSecret, Message: "the pool " + pool.Name + " lacks " + Enumerate(missing)}
}

// lossOfSecrets names the secrets that a decision would overwrite with their own placeholders. It is zero if none.
func lossOfSecrets(decision policy.Decision) Reason {
	var lost []string
	for _, ruling := range decision.Rulings {
		for _, name := range ruling.LostSecrets() {
			lost = append(lost, fmt.Sprintf("${%s} in %s", name, ruling.Name))
		}
	}
	if len(lost) == 0 {
		return Reason{}
	}
	return Reason{
		Kind:    MissingSecret,
		Message: "a secret would be overwritten with the text of its placeholder: " + Enumerate(lost),
		Remedy:  "define it again, in the Pool's secretFiles or secrets, or remove the placeholder",
	}
}

// holdForLostSecrets keeps a password that anybody can guess from a node.
func holdForLostSecrets(target *Target) {
	if target.Change != nil && target.Change.LostSecrets.IsSet() {
		target.Hold = target.Change.LostSecrets
	}
}
