package osfiles

import (
	"regexp"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

const (
	kubeletUnit = "kubelet.service"
	podsKeep    = "running pods keep a setting that they got from PATH"
)

// podFlag matches the kubelet's flags for the settings of podSettings, with their values.
var podFlag = regexp.MustCompile(`--(cgroup|cluster-d|resolv-conf|pod-max-pids|cpu-|memory-manager|topology-manager|` +
	`reserved-|seccomp-default|node-ip|hostname-override|root-dir|container-runtime)[\w-]*([= ]+[^\s"']+)?`)

// podSettings are those of the kubelet that it applies to a pod only when it creates that.
func podSettings() []string {
	return []string{
		"{cgroup*,cluster{DNS,Domain},resolvConf,podPidsLimit,cpuCFS*,seccompDefault,containerRuntimeEndpoint}",
		"{cpuManager,memoryManager,topologyManager,memorySwap,memoryThrottling,reservedSystemCPUs,reservedMemory}*",
	}
}

func hasKubelet(machine Machine) bool {
	return machine.OS() == RHELCoreOS || machine.HasUnit(kubeletUnit) || machine.HasUnit("kubeadm.service")
}

func kubernetesRows() []row {
	const (
		why        = "the kubelet reads PATH when it starts, and pods survive that"
		exceptions = "Reboot for a setting that pods get when they are created: control groups, DNS, limits, " +
			"the CPU, memory and topology managers, seccomp, or the runtime"
		source = "Kubernetes' page on the kubelet's config file"
	)
	return []row{
		{
			paths: []string{
				"/var/lib/kubelet/config.yaml", "/etc/kubernetes/kubelet.{conf,yaml}",
				"/etc/{kubernetes,openshift}/kubelet.conf.d/*.conf",
			},
			actions:    tryRestart(kubeletUnit),
			why:        why,
			same:       document(yamlDocument).same,
			except:     kubeletConfigExceptions,
			exceptions: exceptions,
			source:     source,
		},
		{
			paths:      []string{"/etc/{sysconfig,default}/kubelet", "/var/lib/kubelet/kubeadm-flags.env"},
			actions:    tryRestart(kubeletUnit),
			why:        why,
			same:       sameVariables,
			except:     kubeletFlagExceptions,
			exceptions: "As above, and for the node's name and address",
			source:     source,
		},
		{
			// The kubelet would find the file by itself. With the restart, the node counts against its pool's budget.
			paths:   []string{"/etc/kubernetes/manifests/*"},
			actions: tryRestart(kubeletUnit),
			why:     "the kubelet starts, replaces or stops the static pod in PATH",
			same:    document(yamlDocument).same,
			source:  "Kubernetes' page on static pods",
		},
		{
			paths:   []string{"/etc/{,kubernetes/}cni/net.d/*.{conf,conflist,json}"},
			actions: only(disruption.Reboot),
			why:     "running pods keep the network that they got by PATH",
		},
	}
}

func kubeletConfigExceptions(_ Machine, change Change, usual Verdict) Verdict {
	keys, valid := document(yamlDocument).changedKeys(change.Old.Text, change.New.Text)
	switch {
	case !valid || !change.isKnown():
		return rebootUnseen(change)
	case change.hidesOneOf("config.yaml", "kubelet.conf"):
		return reboot(change, "PATH may take the place of a config that kubeadm or OpenShift wrote, and pods keep that")
	case slices.ContainsFunc(keys, func(key string) bool { return matchesAny(podSettings(), key) }):
		return reboot(change, podsKeep)
	}
	return usual
}

func kubeletFlagExceptions(_ Machine, change Change, usual Verdict) Verdict {
	if !change.isKnown() {
		return rebootUnseen(change)
	}
	if !slices.Equal(podFlag.FindAllString(change.Old.Text, -1), podFlag.FindAllString(change.New.Text, -1)) {
		return reboot(change, podsKeep)
	}
	return usual
}
