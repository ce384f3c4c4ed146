package nodediff

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

const pool = "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: p}\nspec: {configs: [a.bu], secrets: [long, pin, lines]}\n"

func configOf(t *testing.T, butane string) *render.Config {
	values := map[string]string{"long": "open-sesame", "pin": "739", "lines": "first-half\nsecond-half"}
	repository, faults := policy.Load(t.Context(), fstest.MapFS{
		"a.bu":      {Data: []byte("variant: fcos\nversion: 1.6.0\n" + butane)},
		"pool.yaml": {Data: []byte(pool)},
	}, policy.Options{Secret: func(name string) ([]byte, error) { return []byte(values[name]), nil }})
	require.NotNil(t, repository, faults)
	return repository.Pools[0].Config
}

// inspect compares a first-seen node on which /etc/a holds a text with a config that gives that file some fields.
func inspect(t *testing.T, fields, onNode string, mode os.FileMode) machine.Inspection {
	return inspectFiles(t, configOf(t, "storage: {files: [{path: /etc/a, "+fields+"}]}"), map[string]string{"/etc/a": onNode}, mode)
}

func inspectFiles(t *testing.T, config *render.Config, files map[string]string, mode os.FileMode) machine.Inspection {
	dir := t.TempDir()
	for path, text := range files {
		name := filepath.Join(dir, "root", path)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(text), mode))
		require.NoError(t, os.Chmod(name, mode))
	}
	m := machine.New(machine.Options{Root: filepath.Join(dir, "root"), Node: "n1", System: machine.Simulated(dir)})
	inspection, err := m.Inspect(t.Context(), func() (*render.Config, error) { return config, nil })
	require.NoError(t, err)
	return inspection
}

const unitPath = "/etc/systemd/system/a.service"

func unitRunning(argument string) string {
	return `systemd: {units: [{name: a.service, contents: "[Service]\nExecStart=/bin/a ` + argument + `\n"}]}`
}

func TestASecretOfTheBirthIsNotShown(t *testing.T) {
	asFile := "storage: {files: [{path: " + unitPath + `, contents: {inline: "[Service]\nExecStart=/bin/a ${long}\n"}}]}`
	for name, c := range map[string]struct{ born, today, value, edit, want string }{
		"git has dropped it":   {unitRunning("${long}"), unitRunning("b"), "open-sesame", "# note\n", "+(redacted)\n"},
		"it is short":          {unitRunning("${pin}"), unitRunning("b"), "739", "", "+(redacted)\n"},
		"it had another entry": {asFile, unitRunning("b"), "open-sesame", "# note\n", "+(redacted)\n"},
		"git still has it":     {unitRunning("${long}"), unitRunning("${long}"), "open-sesame", "# note\n", "+# note\n"},
	} {
		t.Run(name, func(t *testing.T) {
			stamp, err := configOf(t, c.born).Stamp("n1")
			require.NoError(t, err)
			inspection := inspectFiles(t, configOf(t, c.today), map[string]string{
				render.StampPath: string(stamp), unitPath: "[Service]\nExecStart=/bin/a " + c.value + "\n" + c.edit,
			}, 0o644)
			text := Text("n1", inspection, Options{})
			assert.Contains(t, text, c.want)
			assert.NotContains(t, text, "/bin/a "+c.value)
			assert.Contains(t, Text("n1", inspection, Options{ShowSecrets: true}), "/bin/a "+c.value)
		})
	}
}

func TestAPrivateUnitIsWithheld(t *testing.T) {
	config := configOf(t, `systemd: {units: [{name: a.service, contents: "[Unit]", dropins: [{name: b.conf, contents: "[Unit]"}]}]}`)
	for _, path := range []string{unitPath, unitPath + ".d/b.conf"} {
		files := map[string]string{path: "# by-hand\n"}
		private := inspectFiles(t, config, files, 0o600)
		assert.Contains(t, Text("n1", private, Options{}), path+": contents withheld")
		assert.NotContains(t, Text("n1", private, Options{}), "by-hand")
		assert.Contains(t, Text("n1", private, Options{ShowSecrets: true}), "by-hand")
		assert.Contains(t, Text("n1", inspectFiles(t, config, files, 0o644), Options{}), "by-hand")
	}
}

func TestDiff(t *testing.T) {
	const key = "-----BEGIN PRIVATE KEY-----\n1\n2\n3\n4\nkey-material\n-----END PRIVATE KEY-----\n"
	inline := func(text string) string { return `contents: {inline: "` + strings.ReplaceAll(text, "\n", `\n`) + `"}` }
	for name, c := range map[string]struct {
		fields, onNode string
		mode           os.FileMode
		// want is in the masked text, and hidden only in the other.
		want, hidden string
	}{
		"an edit":            {inline("a\nb\n"), "a\nc\n", 0o644, "--- /etc/a (config)\n+++ /etc/a (n1)\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n", ""},
		"a mode":             {inline("a"), "a", 0o664, "/etc/a: the mode 0664 on the node, and 0644 in the config\n", ""},
		"a lost fragment":    {`append: [{inline: "ours\n"}]`, "theirs\n", 0o644, "@@\n theirs\n-ours\n", ""},
		"escapes":            {inline("a\n"), "\x1b]0;title\a\r\n", 0o644, `+\x1b]0;title\a\r` + "\n", ""},
		"binary":             {inline("a"), "\x00\x01", 0o644, "binary, with 2 bytes on the node and 1 in the config", ""},
		"huge":               {inline("a"), strings.Repeat("a", 1<<20+1), 0o644, "too large to show, at 1048577 bytes", ""},
		"beside a secret":    {inline("a ${long}\nb\n"), "a open-sesame\nc\n", 0o644, " a (redacted)\n-b\n+c\n", "open-sesame"},
		"an edited secret":   {inline("a ${long}\n"), "a by-hand\n", 0o644, "-a (redacted)\n+(redacted)\n", "by-hand"},
		"a short secret":     {inline("a ${pin}\nb\n"), "a 739\nc\n", 0o644, " (redacted)\n-b\n+c\n", "a 739"},
		"a secret of lines":  {inline("${lines}\nb\n"), "first-half\nsecond-half\nc\n", 0o644, "-b\n+c\n", "second-half"},
		"a credential":       {inline("password=a\n"), "password=by-hand\n", 0o644, "+password=(redacted)\n", "by-hand"},
		"a private key":      {inline(key + "b\n"), key + "c\n", 0o644, "-b\n+c\n", "key-material"},
		"private on a node":  {inline("a\n"), "by-hand\n", 0o600, "contents withheld: the file is not world-readable", "by-hand"},
		"private by its own": {"mode: 0600, " + inline("a\n"), "by-hand\n", 0o644, "contents withheld", "by-hand"},
	} {
		t.Run(name, func(t *testing.T) {
			inspection := inspect(t, c.fields, c.onNode, c.mode)
			text := Text("n1", inspection, Options{})
			assert.Contains(t, text, c.want)
			assert.Equal(t, c.hidden != "", strings.Contains(text, "--show-secrets"), text)
			if c.hidden != "" {
				assert.NotContains(t, text, c.hidden)
				assert.Contains(t, Text("n1", inspection, Options{ShowSecrets: true}), c.hidden)
			}
		})
	}
}
