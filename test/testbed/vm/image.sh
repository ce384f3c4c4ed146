#!/bin/sh
# Fills the current folder with the machine's disk, kernel and initramfs, and the key with which to log in as root.
# The folder starts with customize.sh and "os". The arguments are a Debian tree, Ignition's folder and podman's.
set -eu
debian=$1
ignition=$2
podman=$3
umask 022

cp -a "$debian" tree
rm tree/complete
find os -type f -exec sh -c 'if [ "$(head -c 2 "$1")" = "#!" ]; then chmod 755 "$1"; else chmod 644 "$1"; fi' sh {} \;
cp -r os/. tree
cp -r "$ignition/30ignition" tree/usr/lib/dracut/modules.d
cp "$ignition/ignition" tree/usr/lib/dracut/modules.d/30ignition
mkdir -p tree/usr/lib/conda/lib tree/usr/lib/systemd/user-generators
(cd "$podman" && cp -a --parents bin/podman bin/conmon libexec/podman lib/podman lib/*.so* "$OLDPWD/tree/usr/lib/conda")
ssh-keygen -q -t ed25519 -N '' -C testbed -f key
cp key.pub tree/usr/share/testbed/root.pub

mount -t proc proc tree/proc
mount --bind /dev tree/dev
chroot tree /bin/sh <customize.sh
umount tree/proc tree/dev
# QEMU loads the kernel and the initramfs from here. ostree only has to see that there are such files.
for name in vmlinuz initramfs.img; do
	cp tree/usr/lib/modules/*/$name .
	truncate --size=4K tree/usr/lib/modules/*/$name
done
rm -r tree/usr/lib/dracut/modules.d/30ignition tree/dev/*

# A commit has /usr/etc in place of /etc, and an empty /var.
mv tree/etc tree/usr/etc
mv tree/var var
mkdir tree/var sysroot
ostree admin init-fs --modern sysroot
ostree admin os-init --sysroot=sysroot testbed
ostree config --repo=sysroot/ostree/repo set sysroot.bootloader none
ostree commit --repo=sysroot/ostree/repo --branch=testbed --fsync=false --selinux-policy=tree --tree=dir=tree
ostree admin deploy --sysroot=sysroot --os=testbed --karg-none \
	--karg=root=/dev/vda --karg=rw --karg=console=ttyS0 --karg=quiet --karg=net.ifnames=0 --karg=mitigations=off \
	--karg=security=selinux --karg=ignition.platform.id=qemu testbed
deployment=$(echo sysroot/ostree/deploy/testbed/deploy/*.0)
# ostree makes the root of a deployment immutable. That flag is set again on the disk, as mke2fs does not copy it.
chattr -i "$deployment" || true
cp -a var/. sysroot/ostree/deploy/testbed/var

mount -t proc proc "$deployment/proc"
mount --bind sysroot/ostree/deploy/testbed/var "$deployment/var"
mount --bind sysroot/boot "$deployment/boot"
chroot "$deployment" /usr/sbin/setfiles -F /etc/selinux/default/contexts/files/file_contexts /etc /var /boot
umount "$deployment/proc" "$deployment/var" "$deployment/boot"
# No rule covers the folders above the deployment, and confined programs pass through them.
find sysroot -maxdepth 4 ! -path 'sysroot/boot*' ! -path 'sysroot/ostree/repo/*' ! -name var \
	-exec setfattr --no-dereference --name=security.selinux --value=system_u:object_r:usr_t:s0 {} +

mke2fs -q -t ext4 -L root -d sysroot disk.img 3G
debugfs -w -R "set_inode_field ${deployment#sysroot} flags 0x80010" disk.img
rm -rf tree var sysroot os
