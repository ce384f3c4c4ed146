package sops_test

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/sops"
)

func read(t testing.TB, name string) string {
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

func keysIn(t testing.TB, file string) sops.Keys {
	keys, err := sops.ParseKeys([]byte(read(t, file)))
	require.NoError(t, err)
	return keys
}

func decrypt(name, text string, keys sops.Keys) (map[string]string, error) {
	file, faults := sops.Parse(name, []byte(text))
	if file == nil {
		return nil, errors.New(strings.Join(faults.Strings(), "\n"))
	}
	plain, err := file.Decrypt(keys)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for i, value := range file.Values {
		values[value.Name] = string(plain[i])
	}
	return values, nil
}

// sops 3.13.1 wrote the files in testdata.
func TestFrozenFilesOpenHoweverTheyAreSaved(t *testing.T) {
	keys := keysIn(t, "testdata/key.txt")
	for name, want := range map[string]map[string]string{
		"secrets.yaml": {"token": "marker-token", "db.password": "marker-password", "db.port": "5432", "blank": "", "user_unencrypted": "admin"},
		"secrets.json": {"api.key": "marker-json"},
		"secrets.env":  {"TOKEN": "marker-env"},
	} {
		text := read(t, "testdata/"+name)
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			values, err := decrypt("any-name", saved, keys)
			require.NoError(t, err, name)
			assert.Equal(t, want, values, name)
		}
	}
}

func lineOf(text, key string) string {
	return regexp.MustCompile(`(?m)^ *` + key + `: .*\n`).FindString(text)
}

// tamperings are edits of testdata/secrets.yaml, by what Simmer says of them.
func tamperings(t *testing.T) map[string]struct{ text, want string } {
	text := read(t, "testdata/secrets.yaml")
	token, password, port := lineOf(text, "token"), lineOf(text, "password"), lineOf(text, "port")
	replace := func(old, with string) string {
		require.Contains(t, text, old)
		return strings.Replace(text, old, with, 1)
	}
	const wrongMAC = "MAC is wrong"
	return map[string]struct{ text, want string }{
		"removed":           {replace(token, ""), wrongMAC},
		"reordered":         {replace(password+port, port+password), wrongMAC},
		"merged in":         {replace(token, lineOf(read(t, "testdata/edited.yaml"), "token")), wrongMAC},
		"added clear":       {replace(token, token+"more_unencrypted: x\n"), wrongMAC},
		"edited clear":      {replace("admin", "root"), wrongMAC},
		"emptied":           {replace(token, "token: \"\"\n"), wrongMAC},
		"another time":      {replace(`lastmodified: "2`, `lastmodified: "1`), wrongMAC},
		"narrowed MAC":      {replace("sops:\n", "sops:\n    mac_only_encrypted: true\n"), wrongMAC},
		"added by hand":     {replace(token, token+"more: marker-more\n"), "secrets.yaml:3:7: this value is not encrypted"},
		"copied":            {replace(token, token+"more"+strings.TrimPrefix(token, "token")), "line 3 does not decrypt"},
		"of another file":   {replace(token, lineOf(read(t, "testdata/reencrypted.yaml"), "token")), "line 2 does not decrypt"},
		"retyped":           {replace(token, strings.Replace(token, "type:str", "type:bool", 1)), "line 2 does not decrypt"},
		"cut short":         {replace(token, token[:40]+"\n"), "secrets.yaml:2:8: this ciphertext is malformed"},
		"without a MAC":     {replace(lineOf(text, "mac"), ""), "mac or lastmodified is missing"},
		"without metadata":  {strings.Split(text, "sops:")[0], "lacks SOPS's metadata"},
		"damaged data key":  {replace("YWdl", "YWdm"), "data key does not decrypt"},
		"with a key twice":  {replace(token, token+token), "already set on line 2"},
		"in a conflict":     {replace(token, "<<<<<<< HEAD\n"+token+"=======\n"+token+">>>>>>> other\n"), "merge conflict"},
		"metadata as words": {replace("    age:\n", "    age: marker\n    other:\n"), "metadata is malformed"},
	}
}

func TestATamperedFileIsRefused(t *testing.T) {
	keys := keysIn(t, "testdata/key.txt")
	for name, c := range tamperings(t) {
		_, err := decrypt("secrets.yaml", c.text, keys)
		if assert.ErrorContains(t, err, c.want, name) {
			assert.NotErrorIs(t, err, sops.ErrNoKey, name)
			assert.NotContains(t, err.Error(), "marker", name)
		}
	}
}

func TestWhatSimmerCannotOpenIsRefusedWithoutAKey(t *testing.T) {
	text := read(t, "testdata/secrets.yaml")
	withRecipient := func(recipient string) string {
		return strings.Replace(text, lineOf(text, "recipient"), "          recipient: "+recipient+"\n", 1)
	}
	env := read(t, "testdata/secrets.env")
	for _, c := range [][2]string{
		{"token: marker\n", "is not encrypted"},
		{`{"token": "marker"}`, "is not encrypted"},
		{"TOKEN=marker\n", "is not encrypted"},
		{"", "is not encrypted"},
		{strings.Replace(text, "    age:", "    pgp:", 1), "has no age recipient"},
		{withRecipient("age1yubikey1qwt50d05nh5vutpdzmlg5wn80xq5negm4uj9ghv0snvdd3yysf5yw3rhl3t"), "SSH keys or plugins"},
		{"marker\n" + env, ":1: this line is not KEY=VALUE"},
		{"MORE=marker\n" + env, ":1: this value is not encrypted"},
		{strings.Repeat("A=\n", 1000) + env, "limit of 1000 values"},
	} {
		file, faults := sops.Parse("f", []byte(c[0]))
		assert.Nil(t, file, c[1])
		if assert.Len(t, faults, 1, c[1]) {
			assert.Contains(t, faults[0].String(), c[1])
			assert.NotContains(t, faults[0].String(), "marker")
		}
	}
}

func TestKeys(t *testing.T) {
	text := read(t, "testdata/secrets.env")
	own := strings.TrimSpace(regexp.MustCompile(`AGE-SECRET-KEY-.*`).FindString(read(t, "testdata/key.txt")))
	stranger, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	other := stranger.String()
	for keys, want := range map[string]error{
		other + " " + own: nil,
		"AGE-PLUGIN-YUBIKEY-1QQQQQQ\r\n\r\n  " + own + " # mine\r\n": nil,
		other: sops.ErrNoKey,
	} {
		parsed, err := sops.ParseKeys([]byte(keys))
		require.NoError(t, err)
		_, err = decrypt("f", text, parsed)
		assert.ErrorIs(t, err, want)
	}
	for keys, want := range map[string]string{
		"":                                    "hold none",
		"AGE-PLUGIN-YUBIKEY-1QQQQQQ":          "runs no plugin",
		"# cut short\n" + own[:len(own)-1]:    "line 2 of the age keys is not a key",
		stranger.Recipient().String():         "is a public key",
		"-----BEGIN AGE ENCRYPTED FILE-----":  "passphrase",
		"-----BEGIN OPENSSH PRIVATE KEY-----": "SSH key",
	} {
		_, err := sops.ParseKeys([]byte(keys))
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), own[16:24])
		}
	}
}

func FuzzDecrypt(f *testing.F) {
	keys := keysIn(f, "testdata/key.txt")
	for _, name := range []string{"secrets.yaml", "secrets.json", "secrets.env"} {
		f.Add(read(f, "testdata/"+name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := decrypt("f", text, keys); err != nil && !strings.Contains(text, "marker") {
			require.NotContains(t, err.Error(), "marker")
		}
	})
}
