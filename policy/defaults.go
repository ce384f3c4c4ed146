package policy

import "github.com/simmer-gitops/simmer/policy/disruption"

func restart(unit string) disruption.Action {
	return disruption.Action{Type: disruption.Restart, Unit: unit}
}

func reload(unit string) disruption.Action {
	return disruption.Action{Type: disruption.Reload, Unit: unit}
}

// defaultRules apply where no rule of the user's does. Pools of OpenShift configs get OpenShift's own defaults.
func defaultRules(openShift bool) []*rule {
	builtIn := func(subject subject, pattern string, actions ...disruption.Action) *rule {
		r := newRule(subject, pattern, true)
		r.actions, r.builtIn = actions, true
		return r
	}
	file := func(path string, actions ...disruption.Action) *rule { return builtIn(subjectFile, path, actions...) }
	nothing := disruption.Action{Type: disruption.None}
	daemonReload := disruption.Action{Type: disruption.DaemonReload}
	accounts := builtIn(subjectAccount, "", nothing)
	if !openShift {
		return []*rule{accounts}
	}
	const (
		crio     = "crio.service"
		kubelet  = "kubelet.service"
		trust    = "coreos-update-ca-trust.service"
		registry = "iri-registry.service"
	)
	registries := file(registriesPath, reload(crio))
	registries.special = true
	return []*rule{
		accounts,
		registries,
		file("/var/lib/kubelet/config.json", nothing),
		file("/etc/machine-config-daemon/no-reboot/containers-gpg.pub", reload(crio)),
		file("/etc/containers/policy.json", reload(crio)),
		file("/etc/containers/registries.d", reload(crio)),
		file("/etc/crio/policies", reload(crio)),
		file("/etc/nmstate/openshift", nothing),
		file("/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt", restart(trust), restart(crio)),
		file("/etc/kubernetes/credential-providers", restart(kubelet)),
		file("/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf",
			daemonReload, restart(kubelet)),
		file("/etc/iri-registry", restart(registry)),
		file("/usr/local/bin/load-registry-image.sh", restart(registry)),
		file("/etc/pki/ca-trust/source/anchors/iri-root-ca.crt", restart(trust)),
		builtIn(subjectUnit, registry, daemonReload, restart(registry)),
	}
}
