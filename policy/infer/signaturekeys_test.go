package infer_test

import "testing"

func TestAKeyGoesAsThePolicyThatNamesIt(t *testing.T) {
	const key = "/etc/keys/a.pub"
	policy := func(field string) config {
		return config{"/etc/containers/policy.json": `{"default": [{"type": "sigstoreSigned", ` + field + `}]}`, key: "{{1>>2}}"}
	}
	one := policy(`"keyPath": "` + key + `"`)
	check(t, []example{
		{"one key", one, ""},
		{"one of several", policy(`"keyPaths": ["/etc/keys/b.pub", "` + key + `"]`), ""},
		{"with CRI-O", one.with(config{"+crio.service": ""}), "TryRestart crio.service"},
		{"another key", policy(`"keyPath": "/etc/keys/b.pub"`), "Reboot"},
	})
}
