package redact_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/internal/text/redact"
)

func TestEchoesMasksWhatAMessageRepeats(t *testing.T) {
	private := []string{"# Start the service\nrequirepass swordfish\nkey a!b#c1\ninclude /etc/redis.conf\n", "netroot=iscsi:user:s3same@host"}
	for message, masked := range map[string]string{
		"Failed to start the service: no space left":     "Failed to start the service: no space left",
		"/etc/redis.conf:2: >>> 'requirepass swordfish'": "/etc/redis.conf:2: >>> '(redacted) (redacted)'",
		`bad value "a!b#c1".`:                            `bad value "(redacted)".`,
		`got "x\nswordfish" and x%20s3same`:              `got "x\n(redacted)" and x%20(redacted)`,
		"No value 'user:s3same@host' for that key":       "No value 'user:(redacted)' for that key",
	} {
		assert.Equal(t, masked, redact.Echoes(message, private, []string{"/etc/redis.conf"}))
	}
}

func TestAMaskedErrorKeepsItsCause(t *testing.T) {
	hide := func(string) string { return redact.Mask }
	assert.NoError(t, redact.Error(nil, hide))
	assert.EqualError(t, redact.Error(io.EOF, hide), redact.Mask)
	assert.ErrorIs(t, redact.Error(io.EOF, hide), io.EOF)
}
