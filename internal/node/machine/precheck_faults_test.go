package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFaultIsPublishedWithoutValues(t *testing.T) {
	values := []string{" swordfish", "=a b", "=x.network"}
	for message, published := range map[string]string{
		"Bad configuration option: X11Forwardin":     "Bad configuration option: X11Forwardin",
		"Bad configuration option: s3cr3t+Zm9v":      "Bad configuration option: (redacted)",
		`unsupported option "a".`:                    "unsupported option (redacted)",
		"Bad SSH2 cipher spec 'it's a b'.":           "Bad SSH2 cipher spec (redacted)",
		"Unsupported Match attribute swordfish":      "Unsupported Match attribute (redacted)",
		"pod a.b/c is not Quadlet based":             "pod (redacted) is not Quadlet based",
		"invalid key name: correct horse":            "invalid key name: (redacted)",
		"unsupported key 'aGV5+/9x' in group 'Kube'": "unsupported key (redacted)",
		`unknown defaults entry "env_kep"`:           `unknown defaults entry "env_kep"`,
		"file contains line 3: “a” b” which is not a key-value pair, group, or comment": "file contains line 3: (redacted) " +
			"which is not a key-value pair, group, or comment",
	} {
		assert.Equal(t, "/etc/a:1: "+published, toolFault{file: "/etc/a", line: "1", message: message}.publishable(values))
	}
}

func TestFaultsOfAnOldGeneratorAreRead(t *testing.T) {
	generated := parseGeneration(ToolOutput{Stderr: "quadlet-generator[1]: Loading source unit file /etc/q/a.container\n" +
		"quadlet-generator[1]: Error converting 'a.container', ignoring: no Image key specified\n"})
	assert.Equal(t, []toolFault{{file: "/etc/q/a.container", message: "no Image key specified"}}, generated.faults)
}
