package redact_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/internal/text/redact"
)

func credentials() []string {
	return []string{
		"-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----\nhunter2",
		"core:$y$j9T$hunter2$abc:1", "password_pbkdf2 root grub.pbkdf2.sha512.1.hunter2",
		"https://u:hunter2@a.test/b", "https://hunter2@a.test", "https://u:hunter2/x#y@a.test", "https://u:a@hunter2@a.test",
		"https://a.test/?a=1&sig=hunter2==", "https://a.test/?hunter2", "https://a.test/#access=hunter2",
		"Environment=A=hunter2", "Environment=A=1 \\\n  B=hunter2", "SetCredential=a:hunter2",
		"Authorization: Basic hunter2", `curl -H "X-Api-Key: hunter2"`, "curl -u u:hunter2 a.test", "machine a login b password hunter2",
		"DB_PASS=hunter2", "token: hunter2", "psk=hunter2", "PrivateKey = hunter2", `{"auth": "hunter2"}`, "SECRET_KEY_BASE=hunter2",
		"join --token hunter2", "join abcdef.hunter2hunter2ab", "password=${a}hunter2",
	}
}

func TestTextMasksCredentials(t *testing.T) {
	for _, text := range credentials() {
		masked := redact.Text("before\n" + text)
		assert.NotContains(t, masked, "hunter2")
		assert.True(t, strings.HasPrefix(masked, "before\n"))
	}
}

func TestTextKeepsTheRest(t *testing.T) {
	for _, text := range []string{
		"PasswordAuthentication no", "token: ${join_token}", "EnvironmentFile=/etc/a", "bypass=yes", "ssh-ed25519 AAAA a@b",
		"https://a.test:8443/b@1.0/c", "docker://a.test/b@sha256:abc", "https://[::1]:80/a@b", "password    required pam_deny.so",
	} {
		assert.Equal(t, text, redact.Text(text))
	}
	assert.Equal(t, "https://(redacted)@a.test/b?c=(redacted)&(redacted)", redact.Credentials("https://u:p@a.test/b?c=1&d"))
}

func TestValuesLeavesNoPartOfOverlappingSecrets(t *testing.T) {
	assert.Equal(t, "1 (redacted) 2 (redacted) ab", redact.Values("1 abcdefgh 2 abcd ab", []string{"abcd", "cdefgh", "ab", ""}))
}

func FuzzRedact(f *testing.F) {
	for _, text := range credentials() {
		f.Add(text, "hunter2")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		if len(value) >= 4 {
			for between := range strings.SplitSeq(redact.Values(text+value+text, []string{value}), redact.Mask) {
				assert.NotContains(t, between, value)
			}
		}
		const canary = "c4n4ry"
		if !strings.Contains(text, canary) {
			for _, credential := range []string{"Environment=A=" + canary, "https://u:" + canary + "@a.test", "password: " + canary} {
				assert.NotContains(t, redact.Text(text+"\n"+credential+"\n"+text), canary)
			}
		}
	})
}
