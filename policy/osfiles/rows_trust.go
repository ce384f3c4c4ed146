package osfiles

import "github.com/simmer-gitops/simmer/policy/disruption"

func trustRows() []row {
	const (
		hostServices = "may have read the trust store when it started"
		daemons      = "TryRestart follows for the container engines, and for Zincati on Fedora CoreOS. " +
			"The containers that mount the trust store restart"
	)
	return []row{
		{
			on: coreOS(),
			paths: []string{
				"/etc/pki/ca-trust/source/{anchors,blocklist,blacklist}/*", "/etc/pki/ca-trust/source/*.{p11-kit,pem,crt}",
			},
			actions:      only(disruption.UpdateCATrust),
			why:          "update-ca-trust builds the trust store from PATH",
			hostServices: hostServices,
			except:       restartTrustingDaemons,
			exceptions:   daemons,
			source:       "update-ca-trust(8), Fedora CoreOS's `coreos-update-ca-trust.service`",
		},
		{
			on:           []OS{Flatcar},
			paths:        []string{"/etc/ssl/certs/*.pem"},
			actions:      only(disruption.UpdateCATrust),
			why:          "update-ca-certificates builds the trust store from PATH",
			hostServices: hostServices,
			except:       restartTrustingDaemons,
			exceptions:   "As above",
			source:       "Flatcar's `update-ca-certificates`, and its page on certificate authorities",
		},
	}
}

// restartTrustingDaemons adds the daemons of the OS that load the trust store once, and says where the store is.
func restartTrustingDaemons(machine Machine, change Change, usual Verdict) Verdict {
	var units []string
	if machine.OS() == FedoraCoreOS {
		units = append(units, zincatiUnit)
	}
	if mayRunCRIO(machine) {
		units = append(units, crioUnit)
	}
	if machine.OS() != RHELCoreOS {
		units = append(units, containerdUnit, dockerUnit)
	}
	for _, unit := range units {
		why := unit + " keeps the trust store that it read before PATH changed"
		usual.Steps = append(usual.Steps, steps(change, why, tryRestart(unit)...)...)
	}
	usual.Writes = []string{
		"/etc/pki/ca-trust/extracted", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/ssl/certs", "/etc/ssl/cert.pem",
	}
	return usual
}
