package sops_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/simmer-gitops/simmer/internal/load/sops"
	"github.com/simmer-gitops/simmer/test/testbed"
)

const everyKindOfValue = `# A comment
text: "a: b, #c \\n \"d\" é 😀 <&>" # and one beside it
lines: |
  first

  third
# sops:enc
number: 42
nested:
  deep: {yes_enc: true, no: false}
  float: 1.50
  date: 2024-01-02
list:
  # in a list
  - one
  - {name: two}
  - [three]
empty: ""
nothing:
# sops:dec
kept_unencrypted: {on: true, float: 2.50, count: 7, date: 2024-01-02T03:04:05.5+01:00, text: "007"}
`

// flatten names the values of decoded JSON as Simmer does.
func flatten(name string, value any, into map[string]string) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			flatten(strings.TrimPrefix(name+"."+key, "."), field, into)
		}
	case []any:
		for i, item := range value {
			flatten(fmt.Sprintf("%s.%d", name, i), item, into)
		}
	case nil:
		into[name] = ""
	default:
		into[name] = fmt.Sprint(value)
	}
}

// requireSameAsSOPS has the real sops say what a file holds.
func requireSameAsSOPS(t *testing.T, tool *testbed.SOPS, key testbed.AgeKey, name, encrypted string) {
	t.Helper()
	output, err := tool.Run(key, map[string]string{name: encrypted}, "decrypt", "--output-type", "json", name)
	require.NoError(t, err)
	var decoded any
	require.NoError(t, json.Unmarshal([]byte(output), &decoded))
	want := map[string]string{}
	flatten("", decoded, want)
	values, err := decrypt(name, encrypted, keysIn(t, key.File))
	require.NoError(t, err, encrypted)
	require.Equal(t, want, values, encrypted)
}

func TestEachFormatAndOptionGivesWhatSOPSDoes(t *testing.T) {
	tool := testbed.NewSOPS(t)
	key := tool.NewKey()
	yaml := tool.Encrypt("s.yaml", everyKindOfValue, key.Recipient)
	asJSON, err := tool.Run(key, map[string]string{"s.yaml": yaml}, "decrypt", "--output-type", "json", "s.yaml")
	require.NoError(t, err)
	plain := map[string]string{
		"s.yaml": everyKindOfValue,
		"s.json": asJSON,
		"s.env":  "# A comment\ntext=\"a=b\" #c\n\n# sops:enc\nnumber=1\\n2\nyes_enc=true\nempty=\n# sops:dec\nkept_unencrypted=x\\ny\n",
	}
	for _, option := range []string{
		"", "encrypted_suffix: _enc", "unencrypted_suffix: ber", "encrypted_regex: ^(text|deep|list)$", "unencrypted_regex: ^(text|deep|list)$",
		"unencrypted_comment_regex: sops:dec", "encrypted_comment_regex: sops:enc",
	} {
		for _, macOnlyEncrypted := range []bool{false, true} {
			settings := fmt.Sprintf("creation_rules:\n- age: %s\n  mac_only_encrypted: %t\n  %s\n", key.Recipient, macOnlyEncrypted, option)
			for name, text := range plain {
				if name == "s.json" && strings.Contains(option, "comment") {
					continue
				}
				encrypted, err := tool.Run(key, map[string]string{".sops.yaml": settings, name: text}, "encrypt", name)
				require.NoError(t, err)
				requireSameAsSOPS(t, tool, key, name, encrypted)
			}
		}
	}
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	tool := testbed.NewSOPS(t)
	key := tool.NewKey()
	for name, text := range map[string]string{
		"documents.yaml": "a: one\n---\nb: two\n",
		"anchors.yaml":   "a: &shared one\nb: two\nc: *shared\n",
		"windows.env":    "\ufeffa=one\r\nb=two\r\n",
	} {
		values, err := decrypt(name, tool.Encrypt(name, text, key.Recipient), keysIn(t, key.File))
		require.NoError(t, err, name)
		assert.Subset(t, values, map[string]string{"a": "one", "b": "two"}, name)
	}
}

func sshRecipient(t *testing.T) string {
	public, _, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	key, err := ssh.NewPublicKey(public)
	require.NoError(t, err)
	return string(bytes.TrimSpace(ssh.MarshalAuthorizedKey(key)))
}

func TestEachRecipientOpensAFile(t *testing.T) {
	tool := testbed.NewSOPS(t)
	first, second, postQuantum := tool.NewKey(), tool.NewKey(), tool.NewKey("-pq")
	recipients := strings.Join([]string{sshRecipient(t), first.Recipient, second.Recipient, postQuantum.Recipient}, ",")
	for name, text := range map[string]string{"s.yaml": "a: b\n", "s.env": "a=b\n"} {
		encrypted := tool.Encrypt(name, text, recipients)
		for _, key := range []testbed.AgeKey{first, second, postQuantum} {
			requireSameAsSOPS(t, tool, key, name, encrypted)
		}
		_, err := decrypt(name, encrypted, keysIn(t, "testdata/key.txt"))
		assert.ErrorIs(t, err, sops.ErrNoKey)
	}
}

func TestWhatElseSOPSWritesIsRefusedByName(t *testing.T) {
	tool := testbed.NewSOPS(t)
	key := tool.NewKey()
	groups := fmt.Sprintf("- key_groups: [{age: [%s]}, {age: [%s]}]", key.Recipient, tool.NewKey().Recipient)
	plain := "- age: " + key.Recipient
	for _, c := range []struct{ name, text, rule, want string }{
		{"s.yaml", "a: b\n", groups, "key groups"},
		{"s.env", "a=b\n", groups, "key groups"},
		{"s.yaml", "a: b\n", "- age: " + sshRecipient(t), "SSH keys or plugins"},
		{"s.yaml", "a: b\n", plain + "\n  encrypted_regex: ^(data|stringData)$", "encrypted none of this file's values"},
		{"s.yaml", "a: &a {b: c}\nd: {<<: *a}\n", plain, "merge key"},
		{"s.ini", "[app]\na = b\n", plain, "INI"},
		{"secrets", "a=b\n", plain, "as one piece"},
	} {
		encrypted, err := tool.Run(key, map[string]string{".sops.yaml": "creation_rules:\n" + c.rule, c.name: c.text}, "encrypt", c.name)
		require.NoError(t, err)
		_, faults := sops.Parse(c.name, []byte(encrypted))
		if assert.Len(t, faults, 1, c.want) {
			assert.Contains(t, faults[0].Message, c.want)
		}
	}
}

func TestSOPSRefusesTheTamperedFilesToo(t *testing.T) {
	tool := testbed.NewSOPS(t)
	files := map[string]string{"key.txt": read(t, "testdata/key.txt"), "s.yaml": read(t, "testdata/secrets.yaml")}
	key := testbed.AgeKey{File: "key.txt"}
	_, err := tool.Run(key, files, "decrypt", "s.yaml")
	require.NoError(t, err)
	for name, c := range tamperings(t) {
		files["s.yaml"] = c.text
		_, err := tool.Run(key, files, "decrypt", "s.yaml")
		assert.Error(t, err, name)
	}
}
