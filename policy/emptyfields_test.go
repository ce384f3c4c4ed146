package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEmptyFieldsAreErrors(t *testing.T) {
	inPool := func(field string) string { return pool("p", "{configs: [a.bu], "+field+"}") }
	inWindow := func(field string) string {
		return inPool("windows: [{schedule: '@daily', duration: 1h, " + field + "}]")
	}
	for text, field := range map[string]string{
		pool("p", "\n  configs: [a.bu]\n  approval:\n  # from: Restart"): "approval",

		inPool("approval: null"):     "approval",
		inPool("approval: ~"):        "approval",
		inPool("approval: {from: }"): "from",
		inPool("windows: "):          "windows",
		inPool("blackouts: "):        "blackouts",
		inPool("paused: "):           "paused",
		inPool("after: "):            "after",
		inPool("checks: "):           "checks",
		inPool("soak: {each: }"):     "each",
		inPool("firstBootOnly: "):    "firstBootOnly",
		inPool("adopt: "):            "adopt",
		inPool("drift: "):            "drift",
		inWindow("from: "):           "from",
		inWindow("timeZone: "):       "timeZone",
		pool("p", "{configs: ['']}"): "this path",

		rules("r", ""):           "spec",
		rules("r", "{files: }"):  "files",
		rules("r", "{units: }"):  "units",
		rules("r", "{sshkey: }"): "sshkey",
		rules("r", "{pools: }"):  "pools",
		rules("r", "{units: [{name: a.service, actions: [{type: Restart, restart: {serviceName: }}]}]}"): "serviceName",

		openShiftRules("{sshkey: }"): "sshkey",

		machineConfigPool("worker", "{paused: }"):                      "paused",
		machineConfigPool("worker", "{machineConfigSelector: }"):       "machineConfigSelector",
		machineConfigPool("worker", "{nodeSelector: {matchLabels: }}"): "matchLabels",
	} {
		repository, faults := load(t, files{"a.bu": openShift("a", "worker"), "p.yaml": text})
		assert.Nil(t, repository, text)
		require.Len(t, faults, 1, text)
		assert.Equal(t, "p.yaml", faults[0].Position.File, text)
		assert.Contains(t, faults[0].Message, field+" is empty", text)
	}
}

func TestFieldsThatWouldBeDroppedAreErrors(t *testing.T) {
	for text, message := range map[string]string{
		pool("p", "{configs: [a.bu], windows: [{schedule: '@daily', duration: 1h, timeZone: ''}]}"): "not a time zone",
		pool("p", "{configs: [a.bu], approval: ''}"):                                                "must be a mapping",
		machineConfigPool("worker", "\npaused: true"):                                               `unknown field "paused"`,
		openShiftRules("{}\nfiles: []"):                                                             `unknown field "files"`,
	} {
		_, faults := load(t, files{"a.bu": openShift("a", "worker"), "p.yaml": text})
		require.Len(t, faults, 1, text)
		assert.Contains(t, faults[0].Message, message)
	}
}

func TestEmptyValuesThatLoseNothingLoad(t *testing.T) {
	p := onlyPool(t, files{"a.bu": fcos, "r.yaml": openShiftRules("null"), "p.yaml": pool("p", `
  configs: [a.bu]
  vars:
  secrets:
  windows: []
  after: []
  nodeSelector:
    matchLabels:
      role:`)})
	assert.True(t, p.Selects("n", map[string]string{"role": ""}))
	assert.False(t, p.Selects("n", nil))
}

func TestAPatchCanDeleteAGate(t *testing.T) {
	repository, faults := loadOverlay(t, "", files{
		overlayFile:             withPool + "patches:\n- path: patch.yaml",
		"clusters/a/pool.yaml":  localPool + "{configs: [../../base], approval: {from: Reboot}}",
		"clusters/a/patch.yaml": pool("edge", "{approval: null}"),
	})
	require.Empty(t, faults.Strings())
	_, declared := repository.Pool("edge").Declares("approval")
	assert.False(t, declared)
}
