#!/bin/sh
# A provider of Fedora CoreOS machines on libvirt. $IMAGE is the qcow2 image that their disks are backed by.
# A domain has the name of its node: the pool's config must write ${node.name} to /etc/hostname.
set -eu

: "${CONFIGS:=/var/lib/libvirt/images}" "${LIBVIRT_DEFAULT_URI:=qemu:///system}"
export LIBVIRT_DEFAULT_URI

# A failure to ask must not pass for "there is none".
domains=$(virsh list --all --name)
running=$(virsh list --name)
has() { printf '%s\n' "$1" | grep -qxF "$2"; }

case $1 in
create)
	name=$SIMMER_NODE_NAME
	if ! has "$domains" "$name"; then
		# The config holds secrets. QEMU reads it itself, so it has to be QEMU's.
		(umask 077 && cat >"$CONFIGS/$name.ign")
		chown "${QEMU_USER:-qemu}" "$CONFIGS/$name.ign"
		if selinuxenabled 2>/dev/null; then chcon --type svirt_home_t "$CONFIGS/$name.ign"; fi
		virt-install --name "$name" --vcpus 2 --memory 4096 --os-variant fedora-coreos-stable \
			--import --graphics none --noautoconsole --disk "size=20,backing_store=$IMAGE" \
			--qemu-commandline="-fw_cfg name=opt/com.coreos/config,file=$CONFIGS/$name.ign" >&2
	fi
	echo "$name"
	;;
delete)
	if has "$running" "$2"; then virsh destroy "$2"; fi
	if has "$domains" "$2"; then virsh undefine "$2" --nvram --remove-all-storage; fi
	rm -f "$CONFIGS/$2.ign"
	;;
*)
	echo "usage: $0 create POOL | delete NODE" >&2
	exit 2
	;;
esac
