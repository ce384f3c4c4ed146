#!/bin/bash
# What a distribution must add to the initramfs for Ignition: /var, a network, and the user core.

check() {
	return 255
}

depends() {
	echo ignition ostree
}

install() {
	inst_multiple ip
	inst_simple "$moddir/core.ign" /usr/lib/ignition/base.d/00-core.ign
	for unit in testbed-var.service testbed-network.service; do
		inst_simple "$moddir/$unit" "$systemdsystemunitdir/$unit"
		$SYSTEMCTL --quiet --root="$initdir" add-requires ignition-complete.target "$unit"
	done
}
