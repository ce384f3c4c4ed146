package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// wellKnown is the action that makes a change take effect, for the paths that start with one of the prefixes.
type wellKnown struct {
	prefixes []string
	action   disruption.Action
	remark   string
}

// wellKnownPaths lists the actions to suggest. The first entry that fits a path is used.
func (p *Pool) wellKnownPaths() []wellKnown {
	nothing := disruption.Action{Type: disruption.None}
	var own []wellKnown
	switch {
	case p.isFlatcar():
		own = []wellKnown{
			{[]string{"/etc/ssh/sshd_config"}, nothing, "Flatcar starts an sshd for each connection"},
			{[]string{"/etc/ssl/certs/"}, restart("rebuild-ca-trust.service"), trustRemark("update-ca-certificates")},
		}
	case p.isOpenShift():
		// As in OpenShift's own default rule.
		const remark = "if the unit has ConditionFirstBoot, clear that in a drop-in; also restart what must trust it"
		own = []wellKnown{{[]string{"/etc/pki/ca-trust/"}, restart("coreos-update-ca-trust.service"), remark}}
	}
	return append(own, []wellKnown{
		{[]string{"/etc/chrony", "/etc/sysconfig/chronyd"}, restart("chronyd.service"), ""},
		{[]string{"/etc/ssh/sshd_config"}, reload("sshd.service"), ""},
		{[]string{"/etc/sudoers"}, nothing, "sudo reads it each time"},
		{
			[]string{"/etc/sysctl."},
			restart("systemd-sysctl.service"),
			"a setting that is removed keeps its value until a reboot",
		},
		{[]string{"/etc/udev/rules.d/"}, reload("systemd-udevd.service"), "the rules apply to later device events"},
		{[]string{"/etc/pki/ca-trust/"}, restart("rebuild-ca-trust.service"), trustRemark("update-ca-trust")},
		{[]string{"/etc/containerd/"}, restart("containerd.service"), ""},
		{[]string{"/etc/crio/", "/etc/sysconfig/crio"}, restart("crio.service"), ""},
		{[]string{"/etc/containers/registries."}, reload("crio.service"), "None without CRI-O: Podman reads it each time"},
		{
			[]string{
				"/etc/kubernetes/kubelet", "/etc/openshift/kubelet", "/var/lib/kubelet/config.yaml",
				"/etc/sysconfig/kubelet", "/etc/default/kubelet",
			},
			restart("kubelet.service"),
			"",
		},
		{
			[]string{"/etc/NetworkManager/system-connections/"},
			restart("NetworkManager.service"),
			"an active connection keeps its settings until it is activated again",
		},
		{[]string{"/etc/NetworkManager/"}, reload("NetworkManager.service"), ""},
		{[]string{"/etc/systemd/journald.conf"}, restart("systemd-journald.service"), ""},
		{[]string{"/etc/motd", "/etc/issue", "/etc/profile.d/"}, nothing, "read at each login"},
	}...)
}

// trustRemark asks the user for a unit that rebuilds the trust store, because restarting the OS's own has no effect:
// Fedora CoreOS's has ConditionFirstBoot, and Flatcar's does nothing until the command has run once.
func trustRemark(command string) string {
	return "add this unit yourself, a oneshot that runs " + command + "; also restart what must trust it"
}

// Advise returns a DisruptionPolicy, ready to paste, that would avoid a reboot whose only cause
// is that no rule covers some changes. For any other decision it returns "".
func (p *Pool) Advise(decision Decision) string {
	if decision.Level != disruption.LevelReboot {
		return ""
	}
	var files, units []string
	for _, ruling := range decision.Rulings {
		switch unit := unitOf(ruling.Entry()); {
		case ruling.Reason != NoRule && ruling.Level.Above(disruption.LevelDrain):
			return ""
		case ruling.Reason != NoRule:
		case unit != "":
			units = append(units, fmt.Sprintf("  - name: %s\n    actions: [{type: Restart}]\n", yamlText(unit)))
		default:
			files = append(files, p.adviseFile(ruling.Key))
		}
	}
	if len(files)+len(units) == 0 {
		return ""
	}
	// The config's ID keeps the names of policies that were pasted at different times apart.
	advice := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s-%s}\nspec:\n  pools: [%s]\n",
		apiVersion, kindPolicy, p.Name, p.Config.ID[len(p.Config.ID)-6:], yamlText(p.Name))
	if len(files) > 0 {
		advice += "  files:\n" + strings.Join(dedupe.InOrder(files), "")
	}
	if len(units) > 0 {
		advice += "  units:\n" + strings.Join(dedupe.InOrder(units), "")
	}
	return advice
}

func (p *Pool) adviseFile(key render.Key) string {
	known := p.suggestionFor(key.Name)
	action := fmt.Sprintf("{type: %s}", known.action.Type)
	if known.action.Unit != "" {
		field := strings.ToLower(string(known.action.Type))
		action = fmt.Sprintf("{type: %s, %s: {serviceName: %s}}", known.action.Type, field, yamlText(known.action.Unit))
	}
	if known.remark != "" {
		known.remark = "  # " + known.remark
	}
	return fmt.Sprintf("  - path: %s\n    actions: [%s]%s\n", yamlText(asPattern(key.Name)), action, known.remark)
}

// suggestionFor guesses what makes a change to a path take effect.
func (p *Pool) suggestionFor(path string) wellKnown {
	for _, known := range p.wellKnownPaths() {
		if slices.ContainsFunc(known.prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
			return known
		}
	}
	if unit := p.unitThatNames(path); unit != "" {
		return wellKnown{action: restart(unit), remark: "this unit names the path"}
	}
	return wellKnown{
		action: disruption.Action{Type: disruption.None},
		remark: "if a service reads it: [{type: Restart, restart: {serviceName: NAME.service}}]",
	}
}

// unitThatNames returns the first unit of the config whose text holds a path.
func (p *Pool) unitThatNames(path string) string {
	for i := range p.Config.Entries {
		entry := &p.Config.Entries[i]
		unit := unitOf(entry)
		switch {
		case unit == "" || isTemplate(unit):
		case entry.Unit != nil && strings.Contains(entry.Unit.Contents, path),
			entry.File != nil && len(entry.File.Parts) > 0 && strings.Contains(string(entry.File.Parts[0].Data), path):
			return unit
		}
	}
	return ""
}

// asPattern escapes a path that would be read as a glob.
func asPattern(path string) string {
	if !glob.Is(path) {
		return path
	}
	// The braces of the placeholder are no glob, so the first pair keeps it as it is.
	escape := strings.NewReplacer(
		"${node.name}", "${node.name}",
		`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`, "}", `\}`,
	)
	return escape.Replace(path)
}

// yamlText quotes a name unless it is plain.
func yamlText(name string) string {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-") == "" {
		return name
	}
	return strconv.QuoteToASCII(name)
}
