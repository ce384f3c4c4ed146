package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/render"
)

func hardLinks(pathsAndTargets ...string) string {
	section := "storage:\n  links:\n"
	for i := 0; i < len(pathsAndTargets); i += 2 {
		section += "  - {path: " + pathsAndTargets[i] + ", target: " + pathsAndTargets[i+1] + ", hard: true}\n"
	}
	return section
}

func TestWhatIgnitionWouldRefuseOrIgnoreIsAFault(t *testing.T) {
	const unitFile = "/etc/systemd/system/a.service"
	units := func(list string) string { return "systemd: {units: [" + list + "]}\n" }
	for name, c := range map[string]struct {
		first, second string
		severity      diag.Severity
		message       string
	}{
		"ring of hard links":     {hardLinks("/a", "/b"), hardLinks("/b", "/a"), diag.Error, "leads back to itself"},
		"hard link to directory": {hardLinks("/a", "d"), "storage: {directories: [{path: /d}]}", diag.Error, "the target of the hard link /a is a directory"},
		"hard link to unit":      {hardLinks("/a", unitFile), units("{name: a.service, contents: '[Unit]'}"), diag.Error, "makes links before units"},
		"hard link to drop-in": {
			hardLinks("/a", unitFile+".d/a.conf"), units("{name: a.service, dropins: [{name: a.conf, contents: '[Unit]'}]}"), diag.Error, "makes links before units",
		},
		"disabled instance": {units("{name: getty@tty1.service, enabled: false}"), "", diag.Warning, "Ignition ignores `enabled: false`"},
		"disabled template": {units("{name: getty@.service, enabled: false}"), "", diag.Warning, "Ignition ignores `enabled: false`"},
		"disabled in Also=": {
			units(`{name: a.service, enabled: true, contents: "[Install]\nAlso=a.socket"}`), units("{name: a.socket, enabled: false}"), diag.Warning, "with Also=",
		},
		"masked file": {
			"storage: {files: [{path: " + unitFile + "}]}", units("{name: a.service, mask: true}"), diag.Warning, "overridden by unit a.service at b.bu:3",
		},

		"masked instance": {first: units("{name: getty@tty1.service, enabled: false, mask: true}")},
		"disabled unit":   {first: units("{name: a.service, enabled: false}")},
		"masked twice":    {first: "storage: {links: [{path: " + unitFile + ", target: /dev/null}]}", second: units("{name: a.service, mask: true}")},
	} {
		t.Run(name, func(t *testing.T) {
			faults := renderPool(t, files{"a.bu": fcos + c.first, "b.bu": fcos + c.second}, render.Pool{}).Faults
			if c.message == "" {
				assert.Empty(t, faults)
				return
			}
			require.Len(t, faults.Of(c.severity), 1)
			assert.Contains(t, faults.Strings()[0], c.message)
		})
	}
}

func ignitionOf(t *testing.T, butane string) string {
	output, _, err := mustRender(t, files{"a.bu": fcos + butane}).Ignition("")
	require.NoError(t, err)
	return string(output)
}

func TestAHardLinkIsRenderedAfterItsTarget(t *testing.T) {
	assert.Regexp(t, `(?s)"path": "/z".*"path": "/a"`, ignitionOf(t, hardLinks("/z", "/file", "/a", "/z")))
}

func TestWhatWouldFailIgnitionAndMeansNothingIsNotRendered(t *testing.T) {
	output := ignitionOf(t, file(`contents: {source: "https://a.test", http_headers: [{name: Unset}]}, append: [{compression: gzip}]`))
	assert.NotContains(t, output, "Unset")
	assert.NotContains(t, output, "append")
}

func TestANamedRootGroupIsMarkedAndKeepsTheID(t *testing.T) {
	unnamed := mustRender(t, files{"a.bu": fcos + file("contents: {inline: a}")})
	named := mustRender(t, files{"a.bu": fcos + file("contents: {inline: a}, group: {name: root}")})
	assert.Equal(t, unnamed.Revision(), named.Revision())
	assert.Empty(t, render.Diff(unnamed, named))

	filled, err := named.Fill(&named.Entries[0], "")
	require.NoError(t, err)
	assert.False(t, filled.File.Group.IsDefault())
	assert.True(t, unnamed.Entries[0].File.Group.IsDefault())
}
