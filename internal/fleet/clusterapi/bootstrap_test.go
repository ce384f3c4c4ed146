package clusterapi

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	ignition "github.com/coreos/ignition/v2/config/v3_4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/policy"
)

func TestIgnitionTakesTheSecret(t *testing.T) {
	config, err := loadPool(t, disk).Config.Standalone("")
	require.NoError(t, err)
	join := `{"ignition": {"version": "3.0.0"}}`
	objects, err := buildSecretData(theirs, []byte(join), config)
	require.NoError(t, err)
	parsed, report, err := ignition.Parse(objects.secret["value"])
	require.NoError(t, err)
	assert.Empty(t, report.Entries)
	merged := parsed.Ignition.Config.Merge
	require.Len(t, merged, 2)
	assert.Equal(t, join, string(inline(jsonObject{"source": *merged[0].Source})))
	assert.JSONEq(t, string(config), string(inline(jsonObject{"source": *merged[1].Source})))

	_, err = buildSecretData(theirs, []byte("#cloud-config\n"), config)
	assert.ErrorContains(t, err, "the Secret join holds no Ignition config")
}

func buildForKubeadm(t *testing.T, butane string, kubeadm jsonObject, settings ...string) (bootstrapObjects, error) {
	pool := loadPool(t, butane, settings...)
	config, err := pool.Config.Standalone("")
	require.NoError(t, err)
	from := bootstrapRef{ConfigRef: objectReference{Kind: kubeadmKind, Name: "join"}}
	return buildKubeadmData(from, jsonObject{"template": jsonObject{"spec": kubeadm}}, config, "ours", pool.Config.HoldsSecret)
}

func TestKubeadmKeepsFilesInTheSecret(t *testing.T) {
	const keyFile = `storage: {files: [{path: /etc/key, mode: 0600, overwrite: true, user: {id: 7}, contents: {inline: "${token}"}}]}`
	objects, err := buildForKubeadm(t, keyFile, jsonObject{
		"format": "ignition", "files": []any{jsonObject{"path": "/etc/key"}, jsonObject{"path": "/etc/theirs"}},
		"ignition": jsonObject{"containerLinuxConfig": jsonObject{"additionalConfig": "ignition: {config: {append: [{source: 'oem:///a'}]}}\nmode: 0644"}},
	})
	require.NoError(t, err)
	kubeadm := child(child(objects.template, "template"), "spec")
	files := list(kubeadm, "files")
	require.Len(t, files, 2)
	assert.Equal(t, jsonObject{"path": "/etc/theirs"}, files[0])
	file := files[1].(jsonObject)
	assert.Equal(t, "0600", file["permissions"])
	assert.Equal(t, base64.StdEncoding.EncodeToString([]byte("open-sesame")), string(objects.secret[child(child(file, "contentFrom"), "secret")["key"].(string)]))

	text := child(child(kubeadm, "ignition"), "containerLinuxConfig")["additionalConfig"].(string)
	assert.Contains(t, text, "mode: 0644")
	var additional jsonObject
	require.NoError(t, yaml.Unmarshal([]byte(text), &additional))
	appended := list(child(child(additional, "ignition"), "config"), "append")
	require.Len(t, appended, 2)
	rest, _, err := ignition.Parse(inline(appended[1].(jsonObject)))
	require.NoError(t, err)
	assert.Equal(t, 7, *rest.Storage.Files[0].User.ID)
	assert.Nil(t, rest.Storage.Files[0].Contents.Source)
}

func TestKubeadmRefuses(t *testing.T) {
	var many []string
	for i := range maxKubeadmFiles + 1 {
		many = append(many, fmt.Sprintf("{path: /etc/%d, contents: {inline: x}}", i))
	}
	unit := func(text string) string {
		contents, _ := json.Marshal("[Service]\nExecStart=/bin/echo " + text)
		return "systemd: {units: [{name: a.service, contents: " + string(contents) + "}]}"
	}
	for reason, butane := range map[string]string{
		"a secret at systemd.units[0].contents":    unit("${token}"),
		"a secret at passwd.users[0].passwordHash": "passwd: {users: [{name: core, password_hash: x}]}",
		"a secret at storage.luks[0].keyFile":      "storage: {luks: [{name: data, device: /dev/vdb, key_file: {inline: x}}]}",
		"a secret at storage.files[0].append[0]":   `storage: {files: [{path: /etc/a, append: [{inline: "a ${token}"}]}]}`,
		"a secret at storage.files[0].contents":    `storage: {files: [{path: "/etc/a: b", contents: {inline: "${token}"}}]}`,
		"have 201 files":                           "storage: {files: [" + strings.Join(many, ",") + "]}",
		"takes 32768":                              unit(strings.Repeat("x\n#", maxAdditionalConfig/4)),
	} {
		_, err := buildForKubeadm(t, butane, jsonObject{"format": "ignition"}, "firstBootOnly: [a.service]")
		assert.ErrorContains(t, err, reason)
	}
	_, err := buildForKubeadm(t, "", jsonObject{})
	assert.ErrorContains(t, err, "set `format: ignition`")
}

func TestTheManualsPoolIsServed(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/clusterapi.md")
	require.NoError(t, err)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(manual)[1]
	tree := fstest.MapFS{"pool.yaml": {Data: example}, "worker/a.bu": {Data: []byte("variant: flatcar\nversion: 1.1.0\n")}}
	repository, faults := policy.Load(t.Context(), tree, policy.Options{})
	require.False(t, faults.HasErrors(), faults)
	require.NoError(t, CheckPools(repository))
	assert.Equal(t, "machines/workers", repository.Pools[0].Replace.MachineDeployment)

	repository.Pools = append(repository.Pools, repository.Pools[0])
	assert.ErrorContains(t, CheckPools(repository), "both name the MachineDeployment machines/workers")

	repository.Pools[0].Budget = &policy.Budget{Name: "home"}
	assert.ErrorContains(t, CheckPools(repository), "`budget` does not go with replace.machineDeployment")
}
