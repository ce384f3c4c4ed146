package render_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
)

// If one of these IDs changes, an upgrade renames the config of every running node.
func TestIDsArePinned(t *testing.T) {
	for _, c := range []struct{ id, config string }{
		{"10901c49d8045ab5", fcos},
		{"b1880efffa638fb3", fcos + file("contents: {inline: a}")},
		{"6b33a82504c3e9d3", fcos + file("mode: 0600, user: {name: u}, group: {id: 5}, append: [{inline: a}]")},
		{"b14c2a53667e9f4f", fcos + file(`contents: {inline: "${key} ${node.name}"}`)},
		{"65325c6dacb0861e", fcos + file(`contents: {source: "https://a.test/a", compression: gzip}`)},
		{"2c3af7cbf7dacda4", fcos + file(`contents: {source: "https://a.test/a", verification: {hash: sha256-`+strings.Repeat("a", 64)+"}}")},
		{"e7f3e94a4b8ad5cb", fcos + "storage: {directories: [{path: /a, mode: 0700, user: {id: 5}, group: {name: g}}]}"},
		{"87873a966a2d5e8b", fcos + "storage: {links: [{path: /a, target: b, user: {name: u}}, {path: /c, target: /d, hard: true}]}"},
		{
			"9316fe3c172fbcf8",
			fcos + "systemd: {units: [{name: a.service, enabled: false, mask: false, contents: '[Unit]', dropins: [{name: a.conf, contents: '[Service]'}]}]}",
		},
		{"e039d7eadcf65f7d", fcos + `passwd: {users: [{name: b, should_exist: false}, {name: a, uid: 5, gecos: A, home_dir: /a, shell: /sh,
			primary_group: p, groups: [g],
  password_hash: h, ssh_authorized_keys: [k], no_create_home: true, no_user_group: true, no_log_init: true, system: true}]}`},
		{"f4e24d1b8e611928", fcos + "passwd: {groups: [{name: a, gid: 5, password_hash: h, system: true}, {name: b, should_exist: false}]}"},
		{"611ac00630aacf4a", fcos + "kernel_arguments: {should_exist: [b, a], should_not_exist: [c]}"},
		{"35f09f5ecdc45140", fcos + "storage: {disks: [{device: /dev/a, wipe_table: true, partitions: [{label: a, size_mib: 0}]}]}"},
		{"0a2115fe5f1a7da4", fcos + "storage: {raid: [{name: a, level: raid1, devices: [/dev/a, /dev/b]}]}"},
		{"a7105d2ef23404a7", fcos + "storage: {filesystems: [{device: /dev/a, format: xfs, path: /var/a}]}"},
		{"cb7e3e6bccf094cc", fcos + "storage: {filesystems: [{device: /dev/a, format: xfs, path: /var/a, with_mount_unit: true}]}"},
		{"9f8e7ff797adb2f4", fcos + "storage: {luks: [{name: a, device: /dev/a, key_file: {inline: k}}, {name: b, device: /dev/b, clevis: {tpm2: true}}]}"},
		{"c1f6b642931ba549", machineConfig + "spec: {kernelType: realtime}"},
		{"8671ed9f1e675499", machineConfig + "spec: {extensions: [b, a]}"},
		{"fb61fb439631de04", machineConfig + "spec: {osImageURL: a.test/os, baseOSExtensionsContainerImage: a.test/more}"},
		{"c7f4fa40fc9cebf9", machineConfig + "spec: {fips: true}"},
	} {
		assert.Equal(t, "rendered-p-"+c.id, configOf(t, files{"a.yaml": c.config}, withSecret("")).ID, c.config)
	}
}

// Nodes hold configs in this form, so it must stay readable and mean the same.
func TestStoredConfigIsFrozen(t *testing.T) {
	f := files{}
	for _, name := range []string{"every-kind.bu", "every-kind.yaml"} {
		data, err := os.ReadFile("testdata/" + name)
		require.NoError(t, err)
		f[name] = string(data)
	}
	pool := withSecret("s3cret")
	pool.FirstBootOnly = []string{"/seed"}
	config := configOf(t, f, pool)
	config = config.Pinned(map[string]string{config.Downloads()[0].Remote.ID(): "sha256-" + strings.Repeat("b", 64)})
	written, err := json.Marshal(config)
	require.NoError(t, err)

	frozen, err := os.ReadFile("testdata/config.json")
	require.NoError(t, err)
	assert.JSONEq(t, string(frozen), string(written))

	var stored render.Config
	require.NoError(t, json.Unmarshal(frozen, &stored))
	assert.Empty(t, render.Diff(&stored, config))
	assert.Equal(t, stored.ID, render.NewConfig("p", stored.Entries).ID)
	assert.Equal(t, "23b79ae1713853780d2a3c36d6a728c8c39077298608c086ccc55e9778ad23b5", stored.Revision())
	assert.Equal(t, "n1 s3cret", contentsOf(t, &stored, "/etc/a", "n1"))
	_, _, err = stored.Ignition("n1")
	assert.Error(t, err)
}
