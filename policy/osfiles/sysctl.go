package osfiles

import (
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/internal/load/sysctl"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

const (
	sysctlFolder = "/etc/sysctl.d"
	sysctlUnit   = "systemd-sysctl.service"
)

func sysctlFilesOfTheOS() []string {
	return []string{
		"50-{default,coredump,pid-max,redhat,libkcapi-optmem_max}.conf", "{60-,}baselayout.conf",
		"10-{coreos-ratelimit-kmsg,default-yama-scope,map-count}.conf",
	}
}

// bootOnlySysctls are the parameters that a running kernel does not take as a booting one does, or cannot take back.
func bootOnlySysctls() []string {
	return []string{
		// These are copied to an interface or a network namespace when it appears.
		"net/ipv[46]/{conf,neigh}/default/*", "net/core/{default_qdisc,devconf_inherit_init_net}",
		// Memory may be too fragmented by now, and the kubelet counts huge pages when it starts.
		"vm/nr_hugepages*",
		// These have a value that holds until the next boot.
		"kernel/{modules_disabled,kexec_load_disabled,unprivileged_bpf_disabled,yama/ptrace_scope}",
	}
}

func sysctlExceptions(machine Machine, change Change, usual Verdict) Verdict {
	before, _ := sysctl.Parse(change.Old.Text)
	after, valid := sysctl.Parse(change.New.Text)
	switch {
	case !change.isKnown():
		return rebootUnseen(change)
	case !valid:
		return reboot(change, "PATH has a line that is no setting")
	case change.hidesOneOf(sysctlFilesOfTheOS()...):
		return reboot(change, "PATH hides a file of the OS, whose values the kernel keeps")
	case maps.Equal(before, after):
		return nothing(change, "no kernel parameter changes in PATH")
	case changesBootOnlySysctl(before, after) || changesBootOnlySysctl(after, before):
		return reboot(change, "a parameter in PATH takes full effect only at boot, or could not be set back")
	}
	maps.DeleteFunc(before, func(key string, _ sysctl.Setting) bool {
		_, stays := after[key]
		return stays
	})
	takeovers, complete := takeOverSysctls(machine, change, before)
	if !complete {
		return reboot(change, "the kernel keeps the value of a parameter that PATH no longer sets")
	}
	if len(after) == 0 {
		usual.Steps = nil
	}
	usual.Steps = append(usual.Steps, takeovers...)
	return usual
}

// changesBootOnlySysctl reports whether one file has a setting that the other lacks, and that needs a boot.
func changesBootOnlySysctl(one, other map[string]sysctl.Setting) bool {
	for key, setting := range one {
		counterpart, found := other[key]
		if found && counterpart == setting {
			continue
		}
		if sysctl.IsPattern(key) || setting.Excluded || matchesAny(bootOnlySysctls(), key) {
			return true
		}
	}
	return false
}

// takeOverSysctls applies the files of the config that set the parameters which one file has dropped.
// complete is false if some are left that no file sets.
func takeOverSysctls(
	machine Machine, change Change, dropped map[string]sysctl.Setting,
) (takeovers []disruption.Step, complete bool) {
	if len(dropped) == 0 {
		return nil, true
	}
	for _, other := range sysctlFiles(machine) {
		settings, _ := sysctl.Parse(other.New.Text)
		left := len(dropped)
		maps.DeleteFunc(dropped, func(key string, _ sysctl.Setting) bool {
			setting, found := settings[key]
			return found && !setting.Excluded
		})
		if len(dropped) < left {
			why := "another file sets a parameter that PATH no longer does"
			takeovers = append(takeovers, steps(change, why, applySysctls(machine.OS(), other.Path))...)
		}
	}
	return takeovers, len(dropped) == 0
}

// sysctlFiles returns those of the new config.
func sysctlFiles(machine Machine) []Change {
	return slices.DeleteFunc(slices.Clone(machine.Folder(sysctlFolder)), func(file Change) bool {
		return file.New.Kind != File || !glob.Match(sysctlFolder+"/*.conf", file.Path)
	})
}

func applySysctls(os OS, file string) disruption.Action {
	if os == RHELCoreOS {
		return disruption.Action{Type: disruption.Restart, Unit: sysctlUnit}
	}
	return disruption.Action{Type: disruption.ApplySysctls, Path: file}
}
