package osfiles

import (
	"strings"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

const (
	crioUnit       = "crio.service"
	containerdUnit = "containerd.service"
	dockerUnit     = "docker.service"

	containersKeep = "running containers keep the settings that they got from PATH"
)

// mayRunCRIO allows for a CRI-O that comes with its own unit, from a package or an extension.
func mayRunCRIO(machine Machine) bool { return machine.HasUnit(crioUnit) || hasKubelet(machine) }

func podmanRows() []row {
	toml := document(tomlDocument)
	return []row{
		{
			paths: []string{
				"/etc/containers/{registries.conf,policy.json}", "/etc/containers/registries.conf.d/*.conf",
				"/etc/containers/registries.d/*.yaml",
			},
			actions:    only(disruption.None),
			why:        "podman reads PATH for each pull",
			except:     tellCRIO,
			exceptions: "Reload crio.service on RHEL CoreOS. Elsewhere TryRestart, if the config has it or a kubelet",
			source:     "containers-registries.conf(5), containers-policy.json(5), containers-registries.d(5), crio.conf(5)",
		},
		{
			paths: []string{
				"/etc/containers/certs.d/*/*.{crt,cert,key}", "~/.config/containers/certs.d/*/*.{crt,cert,key}",
				"~/.config/containers/{auth.json,registries.conf,policy.json}", "~/.docker/config.json",
			},
			actions: only(disruption.None),
			why:     "PATH is read for each pull",
			source:  "containers-certs.d(5), containers-auth.json(5), containers-registries.conf(5)",
		},
		{
			paths:      []string{"/etc/containers/containers.conf", "/etc/containers/containers.conf.d/*.conf"},
			actions:    only(disruption.None),
			why:        "podman reads PATH each time that it runs",
			containers: "got its defaults from PATH when it started",
			same:       toml.same,
			except: toml.liveOnlyFor("podman's networks, pods and state may keep settings from PATH until a boot",
				"containers.*", "engine.{events_logger,runtime,stop_timeout,pull_policy,image_parallel_copies,compose_*}"),
			exceptions: "Reboot unless the settings are in `[containers]`, or choose the runtime, the events logger, " +
				"the stop timeout, how to pull or compose",
			source: "containers.conf(5)",
		},
		{
			paths: []string{
				"/etc/containers/storage.conf", "~/.config/containers/{containers,storage}.conf",
				"~/.config/containers/containers.conf.d/*.conf",
			},
			actions: only(disruption.Reboot),
			why:     containersKeep,
			same:    toml.same,
			source:  "containers.conf(5)",
		},
	}
}

func tellCRIO(machine Machine, change Change, usual Verdict) Verdict {
	switch {
	case machine.OS() == RHELCoreOS:
		return verdictOf(change, "CRI-O reads PATH again on a reload", onUnit(disruption.Reload, crioUnit))
	case mayRunCRIO(machine):
		return verdictOf(change, "CRI-O reads PATH when it starts", tryRestart(crioUnit))
	}
	return usual
}

func daemonRows() []row {
	toml := document(tomlDocument)
	return []row{
		{
			on:         []OS{FedoraCoreOS, Flatcar},
			paths:      []string{"/etc/docker/daemon.json"},
			actions:    tryRestart(dockerUnit),
			why:        "dockerd reads PATH when it starts",
			same:       document(jsonDocument).same,
			except:     dockerExceptions,
			exceptions: "Reboot with `live-restore`, or if a setting of the network or the storage changes",
			source:     "Docker's page on live restore",
		},
		{
			on:      []OS{FedoraCoreOS, Flatcar},
			paths:   []string{"/etc/docker/certs.d/*/*.{crt,cert,key}"},
			actions: only(disruption.None),
			why:     "dockerd reads PATH for each pull",
			source:  "Docker's page on testing an insecure registry",
		},
		{
			on:      []OS{FedoraCoreOS, Flatcar},
			paths:   []string{"/etc/containerd/certs.d/*/*"},
			actions: only(disruption.None),
			why:     "containerd reads PATH for each pull",
			source:  "containerd's `hosts.md`",
		},
		{
			on:         []OS{FedoraCoreOS, Flatcar},
			paths:      []string{"/etc/containerd/config.toml", "/etc/containerd/conf.d/*.toml"},
			actions:    tryRestart(containerdUnit),
			why:        "containerd reads PATH when it starts, and containers survive that",
			same:       toml.same,
			except:     containerdExceptions,
			exceptions: "Reboot unless the settings are of registries, debugging or metrics, since containers keep the rest",
			source:     "`containerd.service`, Flatcar's page on customizing Docker",
		},
		{
			paths:   []string{"/etc/crio/crio.conf", "/etc/crio/crio.conf.d/*"},
			actions: tryRestart(crioUnit),
			why:     "CRI-O reads PATH when it starts, and containers survive that",
			same:    toml.same,
			except: toml.liveOnlyFor(containersKeep,
				"crio.{api,image,metrics,tracing,stats}.*", "crio.runtime.log_{level,filter}"),
			exceptions: "Reboot unless the settings are of the API, images, metrics, tracing or CRI-O's own log",
			source:     "crio.conf(5), `crio.service`",
		},
		{
			paths:   []string{"/etc/sysconfig/{crio,docker}"},
			actions: only(disruption.Reboot),
			why:     containersKeep,
			same:    sameVariables,
			source:  "`crio.service`",
		},
	}
}

func dockerExceptions(machine Machine, change Change, usual Verdict) Verdict {
	if strings.Contains(change.Old.Text+change.New.Text, "live-restore") {
		return reboot(change, containersKeep)
	}
	const whyNot = "bridges, firewall rules and mounts that dockerd has made by PATH may last until a boot"
	return document(jsonDocument).liveOnlyFor(whyNot,
		"{log-*,debug,registry-mirrors,insecure-registries,max-*,metrics-addr,labels,experimental,dns*}",
		"{features,builder,proxies,runtimes,default-ulimits}{,.*}", "{default-runtime,shutdown-timeout}",
	)(machine, change, usual)
}

func containerdExceptions(machine Machine, change Change, usual Verdict) Verdict {
	if change.hidesOneOf("config.toml") {
		return reboot(change, "PATH takes the place of the OS's config, whose settings running containers keep")
	}
	live := document(tomlDocument).liveOnlyFor(containersKeep, "{debug,metrics}.*", "plugins.*.registry.*")
	return live(machine, change, usual)
}
