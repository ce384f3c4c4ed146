package osfiles

import "github.com/simmer-gitops/simmer/policy/disruption"

func kernelRows() []row {
	sysctlPaths := []string{"/etc/sysctl.d/*.conf", "/etc/sysctl.conf"}
	const (
		sysctlSource  = "sysctl.d(5), systemd-sysctl.service(8), systemd's `sysctl.c`"
		sysctlReboots = "Reboot if a parameter goes and no other file of the config sets it, if a pattern changes, " +
			"if the file takes the name of one of the OS's, or for a parameter that cannot be set back or " +
			"reaches only new interfaces"
	)
	return []row{
		{
			on:         []OS{FedoraCoreOS, Flatcar},
			paths:      sysctlPaths,
			actions:    only(disruption.ApplySysctls),
			why:        "the kernel takes the values in PATH while it runs",
			except:     sysctlExceptions,
			exceptions: sysctlReboots,
			source:     sysctlSource,
		},
		{
			// OpenShift's operator can act only on units.
			on:         []OS{RHELCoreOS},
			paths:      sysctlPaths,
			actions:    onUnit(disruption.Restart, sysctlUnit),
			why:        "systemd-sysctl sets the values in PATH, and those of all other such files again",
			except:     sysctlExceptions,
			exceptions: "As above",
			source:     sysctlSource,
		},
		{
			paths:   []string{"/etc/modules-load.d/*.conf"},
			actions: onUnit(disruption.Restart, "systemd-modules-load.service"),
			why:     "systemd-modules-load loads the modules in PATH",
			except:  modulesExceptions,
			exceptions: "The config's sysctl files are applied afterwards, as at boot. Reboot if a module goes and no " +
				"other file of the config names it",
			source: "systemd's `modules-load.c` and `systemd-modules-load.service`",
		},
		{
			paths:   []string{"/etc/modprobe.d/*.conf"},
			actions: only(disruption.Reboot),
			why:     "a module that is loaded stays so, with the options that it had before PATH changed",
			same:    sameLines("#"),
		},
		{
			paths:   []string{"/etc/udev/rules.d/*.rules"},
			actions: only(disruption.TriggerUdev),
			why:     "udev applies PATH to a device only at its next event",
			same:    sameLines("#"),
			except:  udevExceptions,
			exceptions: "Reboot if a rule or an assignment goes, if the file may take the name of one of the OS's, or " +
				"unless each rule only sets owners, a mode, links or attributes, also for the event `change`",
			source: "udevadm(8), udev(7)",
		},
		{
			paths:   []string{"/etc/udev/udev.conf", "/etc/udev/hwdb.d/*.hwdb", "/etc/binfmt.d/*.conf"},
			actions: only(disruption.Reboot),
			why:     "nothing shows that PATH can take effect without a boot",
		},
	}
}
