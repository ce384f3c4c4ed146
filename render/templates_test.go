package render_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/render"
)

func inlineAt(path, text string) string {
	return fcos + "storage: {files: [{path: " + path + ", contents: {inline: " + strconv.Quote(text) + "}}]}"
}

func inUnit(line string) string {
	return fcos + "systemd: {units: [{name: a.service, contents: " + strconv.Quote("[Service]\n"+line+"\n") + "}]}"
}

func TestTemplatesAreRefused(t *testing.T) {
	for _, text := range []string{
		inlineAt("/a", "%{ if hunter2 }a%{ endif }"),
		inlineAt("/a", "%{if hunter2}"),
		inlineAt("/a", "a\n%{~ for key, value in hunter2 ~}\n"),
		inlineAt("/a", "%{ else ~}"),
		inlineAt("/a", "${hunter2 ~}"),
		inlineAt("/a", "${~ hunter2}"),
		inlineAt("/a", "${lower(hunter2)~}"),
		inlineAt("/a", "${indent(10, hunter2)}"),
		inlineAt("/a.sh", "#!/bin/sh\n%{ if hunter2 ~}\n"),
		inlineAt("/a", "a={{ .Values.hunter2 }}"),
		inlineAt("/a", "a={{ ansible_hunter2 }}"),
		inlineAt("/etc/hostname", "{{ hunter2 }}\n"),
		inlineAt("/etc/hostname", "{{ .hunter2 | lower }}"),
		inlineAt("/etc/containers/systemd/a.container", "[Container]\nImage={{ hunter2 }}\n"),
		inUnit("ExecStart=/a %{ if hunter2 }-v%{ endif }"),
		inUnit("{% if hunter2 %}"),
		inUnit("User={{ hunter2 }}"),
		fcos + file(`append: [{inline: "%{ endfor }"}]`),
		fcos + file(`contents: {source: "https://a.test/{{ hunter2 }}"}`),
		fcos + `kernel_arguments: {should_exist: ["ip={{ hunter2 }}"]}`,
		fcos + `kernel_arguments: {should_exist: ["%{ if hunter2 }a%{ endif }"]}`,
		fcos + `passwd: {users: [{name: a, groups: ["{% if hunter2 %}a{% endif %}"]}]}`,
		fcos + `passwd: {users: [{name: a, ssh_authorized_keys: ["${hunter2[0]}"]}]}`,
		machineConfig + `spec: {kernelArguments: ["isolcpus={{ .hunter2 }}"]}`,
		machineConfig + `spec: {config: {ignition: {version: 3.2.0}, systemd: {units: [{name: a.service, contents: "%{ if hunter2 }"}]}}}`,
	} {
		faults := renderPool(t, files{"a.yaml": text}, render.Pool{}).Faults
		require.Len(t, faults, 1, text)
		assert.Equal(t, diag.Error, faults[0].Severity, text)
		assert.Contains(t, faults[0].Message, "template", text)
		assert.NotContains(t, faults[0].Message, "hunter2")
	}
}

func TestATemplateIsReportedAtItsOwnLine(t *testing.T) {
	text := fcos + "storage:\n  files:\n  - path: /a\n    contents:\n      inline: |\n        a\n        %{ if b ~}\n        b\n"
	faults := renderPool(t, files{"a.bu": text}, render.Pool{}).Faults
	require.Len(t, faults, 1)
	assert.Equal(t, "a.bu:9", faults[0].Position.FileLine())
	assert.Contains(t, faults[0].Message, "Terraform")
}

func TestBracesOfOtherProgramsPass(t *testing.T) {
	for line := range strings.Lines(`curl -w '%{http_code} %{time_total}' a.test
rpm -q --qf '%{NAME}-%{VERSION} %{?dist} %{format}' a
echo ${HOME:-~} ${file%~} ${path/#$HOME/~} ${dirs[0]/#$HOME/~} ${name%%.*} ${~pattern} ${#list[@]} ${a:-$(b)}
podman ps --format '{{.Names}} {{ .Status }} {{json .}} {{range .Mounts}}{{end}}'
sed -i 's/{{ name }}/a/' /etc/a
awk '{if ($1) {{print $2}}}'
LogFormat "%{Referer}i %{X-Forwarded-For}i"
PROMPT='%{$fg[red]%}%~%{$reset_color%}'
echo %%{ if $${a~}`) {
		for _, text := range []string{inlineAt("/a.sh", line), inUnit("ExecStart=" + line)} {
			assert.Empty(t, renderPool(t, files{"a.bu": text}, render.Pool{}).Faults.Strings(), text)
		}
	}
	for path, text := range map[string]string{
		"/etc/prometheus/rules.yml": "summary: '{{ $labels.instance }} is at {{ $value }}'",
		"/etc/hass/sensors.yaml":    "state: >\n  {% if is_state('a', 'on') %}\n  {{ b }}\n  {% endif %}",
		"/etc/nomad.d/client.hcl":   `a = "%{ if b }{{ GetPrivateIP }}%{ endif }"`,
		"/etc/a.conf.j2":            "{{ ansible_hostname }}",
	} {
		assert.Equal(t, text, contentsOf(t, mustRender(t, files{"a.bu": inlineAt(path, text)}), path, ""))
	}
}

func TestALocalFileMayHoldATemplate(t *testing.T) {
	const text = "%{ if a ~}\n"
	assert.Equal(t, text, contentsOf(t, mustRender(t, files{"a.bu": fcos + file("contents: {local: text}"), "text": text}), "/etc/a", ""))
}
