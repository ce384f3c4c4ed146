package fleet

import "github.com/simmer-gitops/simmer/policy"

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
