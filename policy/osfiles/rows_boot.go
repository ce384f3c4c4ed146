package osfiles

import "github.com/simmer-gitops/simmer/policy/disruption"

// bootRows are files that take a reboot. They are listed for the reason, and so that a container which mounts one is
// not taken for its only reader.
func bootRows() []row {
	needsBoot := only(disruption.Reboot)
	return []row{
		{
			on: coreOS(),
			paths: []string{
				"/etc/NetworkManager/system-connections/*", "/etc/NetworkManager/NetworkManager.conf",
				"/etc/NetworkManager/conf.d/*.conf",
			},
			actions: needsBoot,
			why:     "an active connection keeps the settings that it had before PATH changed",
			same:    sameLines("#"),
			source:  "nmcli(1)",
		},
		{
			on:      coreOS(),
			paths:   []string{"/etc/NetworkManager/dispatcher.d/**"},
			actions: needsBoot,
			why:     "NetworkManager runs PATH only at events, such as when a connection comes up",
			source:  "NetworkManager-dispatcher(8)",
		},
		{
			paths: []string{
				"/etc/systemd/network/*.{network,netdev,link}", "/etc/systemd/network/*.d/*.conf",
				"/etc/systemd/networkd.conf", "/etc/systemd/networkd.conf.d/*.conf",
			},
			actions: needsBoot,
			why:     "an interface that is up may keep the name and settings that it had before PATH changed",
			same:    sameLines("#;"),
			source:  "systemd.network(5)",
		},
		{
			paths: []string{
				"/etc/sysconfig/{nftables.conf,iptables,ip6tables}", "/etc/nftables/*.nft", "/etc/firewalld/**",
				"/var/lib/{iptables,ip6tables,nftables}/rules-save",
			},
			actions: needsBoot,
			why:     "loading PATH again may remove the firewall rules of running containers",
		},
		{
			paths:   []string{"/etc/{fstab,crypttab}"},
			actions: needsBoot,
			why:     "the devices and filesystems in PATH are set up at boot, and may be in use",
			same:    sameLines("#"),
			source:  "fstab(5), crypttab(5)",
		},
		{
			paths:   []string{"/etc/systemd/zram-generator.conf", "/etc/systemd/zram-generator.conf.d/*.conf"},
			actions: needsBoot,
			why:     "the swap devices in PATH are set up at boot, and may be in use",
			same:    sameLines("#;"),
			source:  "Fedora CoreOS's page on swap on ZRAM",
		},
		{
			paths: []string{
				"/etc/selinux/config", "/etc/crypto-policies/config", "/etc/audit/auditd.conf",
				"/etc/audit/rules.d/*.rules", "/etc/{multipath,kdump,mdadm}.conf", "/etc/lvm/lvm.conf",
				"/etc/iscsi/{iscsid.conf,initiatorname.iscsi}", "/etc/sssd/sssd.conf",
			},
			actions: needsBoot,
			why:     "nothing shows that PATH can take effect without a boot",
		},
	}
}
