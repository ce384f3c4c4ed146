package render_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"testing"

	ignition "github.com/coreos/ignition/v2/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vincent-petithory/dataurl"

	"github.com/simmer-gitops/simmer/render"
)

const stampedButane = fcos + `
kernel_arguments: {should_exist: [quiet]}
passwd:
  users: [{name: core, password_hash: "${hash}", ssh_authorized_keys: [ssh-ed25519 AAAA one]}]
storage:
  luks: [{name: data, device: /dev/vdb, key_file: {inline: disk-key}}]
  directories: [{path: /etc/app, mode: 0750}]
  links: [{path: /etc/current, target: app}]
  files:
  - {path: "/etc/app/${node.name}.conf", contents: {inline: "${node.name} joins with ${token}, and ${token}\n"}}
  - {path: /etc/hosts, append: [{inline: "10.0.0.1 db\n"}]}
  - path: /opt/tool
    contents:
      source: "https://example.com/tool?key=url-key"
      http_headers: [{name: Authorization, value: "${bearer}"}]
systemd:
  units: [{name: app.service, enabled: true, contents: "[Install]\nWantedBy=a.target", dropins: [{name: a.conf, contents: "[Unit]"}]}]
`

// stampedTexts are what a machine n1 has from stampedButane.
func stampedTexts(*render.Entry, int) []string {
	return []string{"n1 joins with first-token, and first-token\n", "ssh-ed25519 AAAA one", "[Install]\nWantedBy=a.target", "[Unit]"}
}

func noTexts(*render.Entry, int) []string { return nil }

func stampedConfig(t *testing.T, token string) *render.Config {
	secrets := map[string]render.Secret{"token": []byte(token), "hash": []byte("$6$hash"), "bearer": []byte("header-key")}
	return configOf(t, files{"a.bu": stampedButane}, render.Pool{Secrets: secrets})
}

func stampOf(t *testing.T, config *render.Config, node string) *render.Stamp {
	packed, err := config.Stamp(node)
	require.NoError(t, err)
	stamp, err := render.ParseStamp(packed)
	require.NoError(t, err)
	return stamp
}

func changesOf(changes []render.Change) (lines []string) {
	for _, change := range changes {
		lines = append(lines, fmt.Sprint(change.Op, " ", change.Name, change.Rotated))
	}
	return lines
}

func TestAStampAndItsMachineGiveTheConfigBack(t *testing.T) {
	frozen, err := os.ReadFile("testdata/stamp1.json")
	require.NoError(t, err)
	stored, err := render.ParseStamp([]byte(gzipped(string(frozen))))
	require.NoError(t, err)
	born := stampedConfig(t, "first-token")
	for _, stamp := range []*render.Stamp{stored, stampOf(t, born, "n1")} {
		assert.Equal(t, born.ID, stamp.Config)

		same := stamp.Recover(born, "n1", noTexts)
		assert.Equal(t, born.Revision(), same.Config.Revision())
		assert.Empty(t, same.Unknown)

		rotated := stampedConfig(t, "second")
		recovered := stamp.Recover(rotated, "n1", stampedTexts)
		assert.Equal(t, born.Revision(), recovered.Config.Revision())
		assert.Equal(t, []string{"modified /etc/app/${node.name}.conf[token]"}, changesOf(render.Diff(recovered.Config, rotated)))

		renamed := stamp.Recover(born, "n2", stampedTexts)
		assert.Equal(t, []string{"added /etc/app/${node.name}.conf[]", "removed /etc/app/n1.conf[]"},
			changesOf(render.Diff(renamed.Config, born)))

		// With nothing left in git, only what the machine never had is lost: the disk's key, and the download's source.
		alone := stamp.Recover(render.NewConfig("p", nil), "n1", stampedTexts)
		assert.Equal(t, []string{"modified /opt/tool[]", "modified data[]"}, changesOf(render.Diff(alone.Config, born)))
		assert.Len(t, stamp.Recover(render.NewConfig("p", nil), "n1", noTexts).Unknown, 4)
	}
}

func TestAStampHoldsNoContentsAndNoCredential(t *testing.T) {
	packed, err := stampedConfig(t, "first-token").Stamp("n1")
	require.NoError(t, err)
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	text, err := io.ReadAll(unzipper)
	require.NoError(t, err)
	for _, left := range []string{"example.com", "url-key", "Authorization", "disk-key", "WantedBy", "AAAA", "a.bu"} {
		assert.NotContains(t, string(text), left)
	}
	var stamp render.Stamp
	require.NoError(t, json.Unmarshal(text, &stamp))
	assert.Equal(t, map[string]render.Secret{"hash": []byte("$6$hash")}, stamp.Secrets, "which is in /etc/shadow")
}

func TestAStampIsSmall(t *testing.T) {
	const count = 40
	butane := fcos + "storage:\n  files:\n"
	for i := range count {
		butane += fmt.Sprintf("  - {path: /etc/app/file-%d.conf, contents: {inline: %s}}\n", i, bytes.Repeat([]byte(rand.Text()), 10))
	}
	config := mustRender(t, files{"a.bu": butane})
	plain, _, err := config.Ignition("")
	require.NoError(t, err)
	stamped, _, err := config.Stamped().Ignition("")
	require.NoError(t, err)
	t.Logf("%d bytes without the stamp, and %d with it", len(plain), len(stamped))
	assert.Less(t, len(stamped)-len(plain), 700+40*count)
}

func TestIgnitionTakesTheStamp(t *testing.T) {
	for storage, dir := range map[string]string{
		"{}": "/var/lib/simmer",
		"{filesystems: [{device: /dev/vdb, path: /var, format: xfs, with_mount_unit: true}]}":             "/var/lib/simmer",
		"{directories: [{path: /var/lib/simmer, mode: 0755}], files: [{path: " + render.StampPath + "}]}": "/var/lib/simmer",
		"{links: [{path: /var/lib, target: mnt/lib}, {path: /var/mnt/lib/simmer, target: /srv/simmer}]}":  "/srv/simmer",
	} {
		config := mustRender(t, files{"a.bu": "variant: fcos\nversion: 1.1.0\nstorage: " + storage})
		output, err := config.Stamped().Standalone("")
		require.NoError(t, err)
		parsed, findings, err := ignition.Parse(output)
		require.NoError(t, err, findings)
		require.Len(t, parsed.Storage.Directories, 1)
		require.Len(t, parsed.Storage.Files, 1)
		assert.Equal(t, dir, parsed.Storage.Directories[0].Path)
		assert.Equal(t, 0o700, *parsed.Storage.Directories[0].Mode)
		written := parsed.Storage.Files[0]
		assert.Equal(t, dir+"/stamp.json.gz", written.Path)
		assert.Equal(t, 0o600, *written.Mode)
		assert.True(t, *written.Overwrite)
		source, err := dataurl.DecodeString(*written.Contents.Source)
		require.NoError(t, err)
		stamp, err := render.ParseStamp(source.Data)
		require.NoError(t, err)
		assert.Equal(t, config.ID, stamp.Config)
	}
}

func TestARenderedConfigMeansTheSameWithItsStamp(t *testing.T) {
	config := mustRender(t, files{"a.bu": fcos + file("contents: {inline: a}")})
	output, err := config.Stamped().Standalone("")
	require.NoError(t, err)
	merging := mustRender(t, files{"a.bu": fcos + "ignition: {config: {merge: [{local: a.ign}]}}", "a.ign": string(output)})
	assert.Equal(t, config.ID, merging.ID)
}

func TestAMachineConfigHasNoStamp(t *testing.T) {
	output, err := mustRender(t, files{"a.bu": openShift}).Stamped().MachineConfig("worker", "")
	require.NoError(t, err)
	assert.NotContains(t, string(output), "/var/lib/simmer")
}

func TestABadStampIsRefused(t *testing.T) {
	const head = `{"version": 1, "config": "rendered-p-0123456789abcdef", "entries": [{"name": "/a", `
	whole := gzipped(head + `"kind": "file", "file": {}}]}`)
	_, err := render.ParseStamp([]byte(whole))
	require.NoError(t, err)
	for _, damaged := range []string{
		"", "{}", whole[:len(whole)-1], gzipped("{}"), gzipped(`{"version": 1}`),
		gzipped(head + `"kind": "file"}]}`),
		gzipped(head + `"kind": "user", "file": {}}]}`),
		gzipped(head + `"kind": "unit", "unit": {"contents": "-"}}]}`),
		gzipped(head + `"kind": "unit", "unit": {"contents": "-"}, "texts": [{"size": -1}]}]}`),
		gzipped(head + `"kind": "unit", "unit": {"contents": "-"}, "texts": [{"size": 1, "fills": [{"at": 1, "size": 1}]}]}]}`),
	} {
		_, err := render.ParseStamp([]byte(damaged))
		assert.ErrorIs(t, err, render.ErrDamagedStamp, "%q", damaged)
	}
	_, err = render.ParseStamp([]byte(gzipped(`{"version": 2, "entries": {}}`)))
	assert.ErrorContains(t, err, "newer Simmer")
}
