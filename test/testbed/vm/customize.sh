#!/bin/sh
# Runs inside a Debian tree that has the files of the folder "os", and makes it one that ostree can boot.
set -eu
export PATH=/usr/sbin:/usr/bin

# ostree keeps all that can change in /etc and /var.
for pair in home:home opt:opt srv:srv mnt:mnt root:roothome; do
	mv "/${pair%:*}" /moving
	rm -rf "/var/${pair#*:}"
	mv /moving "/var/${pair#*:}"
	ln -s "var/${pair#*:}" "/${pair%:*}"
done
mv /usr/local /var/usrlocal
ln -s ../var/usrlocal /usr/local
mkdir /sysroot
ln -s sysroot/ostree /ostree
echo VARIANT_ID=coreos >>/usr/lib/os-release

groupadd --system wheel
chmod 440 /etc/sudoers.d/coreos-sudo-group
# Ignition's first boot is one with no machine ID, on which systemd applies its presets.
rm -f /etc/machine-id /var/lib/dbus/machine-id /etc/hostname
printf '%s\n' '127.0.0.1 localhost' '::1 localhost' >/etc/hosts
: >/etc/resolv.conf
: >/etc/fstab
: >/etc/default/locale

ln -s /usr/libexec/podman/quadlet /usr/lib/systemd/system-generators/podman-system-generator
ln -s /usr/libexec/podman/quadlet /usr/lib/systemd/user-generators/podman-user-generator

# Each program that a boot runs costs time under emulation, and no test needs these.
rm -rf /etc/systemd/system/timers.target.wants /etc/systemd/system/multi-user.target.wants/e2scrub_reap.service \
	/usr/lib/systemd/system-preset/90-systemd.preset /etc/update-motd.d
for generator in cryptsetup getty gpt-auto hibernate-resume integritysetup rc-local run system-update sysv veritysetup; do
	rm "/usr/lib/systemd/system-generators/systemd-$generator-generator"
done
rm /usr/lib/systemd/system-generators/selinux-autorelabel-generator*
systemctl mask systemd-firstboot.service ldconfig.service systemd-binfmt.service getty-static.service user@0.service
ln -sf multi-user.target /usr/lib/systemd/system/default.target

# /var/opt gets no alias, as in many of Fedora's policies, so a program in /opt/bin is not labelled as one.
contexts=/etc/selinux/default/contexts
cat >>$contexts/files/file_contexts.subs_dist <<END
/var/home /home
/var/roothome /root
/var/usrlocal /usr/local
/var/srv /srv
/usr/etc /etc
/usr/lib/conda /usr
END
semodule --noreload --install /usr/share/testbed/container.cil --install /usr/share/testbed/ostree.cil
# ostree has semodule rebuild the policy of each new deployment, from a store that Debian keeps outside it.
ln -sf ../bin/true /usr/sbin/semodule
echo container_file_t >>$contexts/customizable_types
sed -i 's/^SELINUX=.*/SELINUX=enforcing/' /etc/selinux/config
# This follows semodule, which must make the rules for homes under /home for the alias to find them.
sed -i -E 's|^#? *HOME=.*|HOME=/var/home|; s|^SHELL=.*|SHELL=/bin/bash|' /etc/default/useradd

kernel=$(ls /usr/lib/modules)
mv "/boot/vmlinuz-$kernel" "/usr/lib/modules/$kernel/vmlinuz"
# Debian's dracut has its network modules in another package; the module "testbed" does their job.
sed -i 's/ url-lib network$//' /usr/lib/dracut/modules.d/30ignition/module-setup.sh
sed -i '/^installkernel/,$d' /usr/lib/dracut/modules.d/30ignition/module-setup.sh
dracut --quiet --no-hostonly --no-compress --no-early-microcode --nofscks --nostrip \
	--modules 'bash base systemd systemd-initrd dracut-systemd udev-rules kernel-modules testbed' \
	--drivers 'virtio_pci virtio_blk virtio_net ext4 crc32c_generic qemu_fw_cfg' \
	"/usr/lib/modules/$kernel/initramfs.img" "$kernel"
rm -rf /boot/* /vmlinuz* /initrd.img* /var/lib/dpkg /var/lib/apt /var/lib/selinux /var/cache/* /var/log/* /etc/apt
mkdir /var/log/journal /var/lib/containers
