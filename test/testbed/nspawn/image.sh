# Runs inside a new Debian tree, and makes it resemble Fedora CoreOS.
# Its argument is the text of the stand-in for rpm-ostree.
export PATH=/usr/sbin:/usr/bin
units=/usr/lib/systemd/system

# ostree keeps all that can change in /etc and /var.
for pair in home:home opt:opt srv:srv mnt:mnt root:roothome; do
	mv "/${pair%:*}" /moving
	rm -rf "/var/${pair#*:}"
	mv /moving "/var/${pair#*:}"
	ln -s "var/${pair#*:}" "/${pair%:*}"
done
mv /usr/local /var/usrlocal
ln -s ../var/usrlocal /usr/local
echo 'f /run/ostree-booted' >/usr/lib/tmpfiles.d/ostree-booted.conf
echo VARIANT_ID=coreos >>/usr/lib/os-release

# The OS's own accounts are in /usr/lib. Debian has no nss-altfiles, so
# nss-extrausers, which takes only IDs from 500 up, reads the same files.
echo 'vendor:x:900:900:Vendor account:/:/usr/sbin/nologin' >/usr/lib/passwd
printf '%s\n' vendor:x:900: docker:x:901: >/usr/lib/group
mkdir -p /var/lib/extrausers
ln -s /usr/lib/passwd /usr/lib/group /var/lib/extrausers/
sed -i -E 's/^(passwd|group):.*/\1: files extrausers/' /etc/nsswitch.conf

sed -i -E 's|^#? *HOME=.*|HOME=/var/home|; s|^SHELL=.*|SHELL=/bin/bash|' /etc/default/useradd
groupadd --system wheel
useradd --create-home --uid 1000 --comment 'CoreOS Admin' --groups adm,sudo,systemd-journal,wheel --password '*' core

cat >/etc/ssh/sshd_config.d/40-coreos.conf <<END
AuthorizedKeysFile .ssh/authorized_keys .ssh/authorized_keys.d/ignition
PasswordAuthentication no
END
printf '%s\n' '127.0.0.1 localhost' '::1 localhost' >/etc/hosts
: >/etc/resolv.conf
rm -f /etc/hostname /var/lib/dbus/machine-id
: >/etc/machine-id

# A repository that is bound in belongs to whoever runs the tests.
git config --system safe.directory '*'

# The kernel and its clock are shared with the machine that runs the tests.
systemctl mask systemd-sysctl.service systemd-modules-load.service systemd-binfmt.service \
	proc-sys-fs-binfmt_misc.automount systemd-pstore.service console-getty.service
rm -rf /etc/systemd/system/timers.target.wants /etc/systemd/system/multi-user.target.wants/e2scrub_reap.service
ln -sf multi-user.target $units/default.target

# What a boot loader would do: /proc/cmdline shows the arguments that were staged before this boot.
mkdir -p /var/lib/testbed
echo 'root=UUID=0000-0000 rw mitigations=auto,nosmt console=tty0' >/var/lib/testbed/next-cmdline
cat >$units/testbed-cmdline.service <<END
[Unit]
DefaultDependencies=no
Before=local-fs-pre.target sysinit.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=cp /var/lib/testbed/next-cmdline /run/testbed-cmdline
ExecStart=mount --bind -o ro /run/testbed-cmdline /proc/cmdline
END
printf %s "$1" >/usr/bin/rpm-ostree
chmod 755 /usr/bin/rpm-ostree
cat >$units/testbed-finalize.service <<END
[Unit]
DefaultDependencies=no
After=local-fs.target
Before=sysinit.target shutdown.target
Conflicts=shutdown.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStop=-cp /run/testbed-staged-cmdline /var/lib/testbed/next-cmdline
END
ln -s ../testbed-cmdline.service ../testbed-finalize.service $units/sysinit.target.wants/

# Each machine gets a copy of /etc and /var, so they are kept small.
rm -rf /var/lib/dpkg /var/lib/apt /var/cache/* /etc/apt
cp -a /etc /usr/etc
