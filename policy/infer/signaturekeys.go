package infer

import (
	"regexp"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
)

const signaturePolicy = "/etc/containers/policy.json"

var (
	// keyField matches the fields of containers-policy.json(5) that name keys or certificates, with their values.
	keyField = regexp.MustCompile(
		`"(?:key|ca|caRoots|caIntermediates|rekorPublicKey)Paths?"\s*:\s*("[^"]*"|\[[^\]]*\])`)
	quotedPath = regexp.MustCompile(`"(/[^"]*)"`)
)

// findSignatureKeys maps the paths that the signature policy names, in either config, to that policy.
func (a *Analysis) findSignatureKeys() map[string]*unitgraph.Node {
	keys := map[string]*unitgraph.Node{}
	for _, graph := range []*unitgraph.Graph{a.old, a.next} {
		policy := graph.At(signaturePolicy)
		if policy == nil {
			continue
		}
		for _, field := range keyField.FindAllStringSubmatch(policy.Text, -1) {
			for _, quoted := range quotedPath.FindAllStringSubmatch(field[1], -1) {
				resolved, _ := graph.Resolve(quoted[1])
				keys[resolved] = policy
			}
		}
	}
	return keys
}

// signatureKey treats a key as a part of the policy that names it. The outcome is not known for any other path.
func (p *planner) signatureKey(changed changedPath) outcome {
	policy := p.signatureKeys()[changed.path]
	if policy == nil {
		return outcome{}
	}
	result := p.osFile(changedPath{path: signaturePolicy, old: policy, next: policy, uncertain: true})
	result.remark += ", and that file names " + changed.node().Entry.Name
	return result
}
