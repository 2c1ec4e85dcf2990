#!/bin/sh
# Installs the packages in /debs into a system that install-debian.sh has set up.
set -eu
export DEBIAN_FRONTEND=noninteractive DEBCONF_NONINTERACTIVE_SEEN=true LC_ALL=C
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin
# Under QEMU, the builder's own tar, sed and the like are here. Each loader skips the other's files.
if [ -e /cubake/native/ld.so ]; then
  export PATH="/cubake/native/bin:$PATH" LD_LIBRARY_PATH=/cubake/native/lib
fi

# cubake writes the .pyc files itself, without emulation.
ln -s /usr/bin/true /usr/local/sbin/py3compile
dpkg --force-depends --force-confold --auto-deconfigure --unpack /debs/*.deb 2> /tmp/unpack.log ||
  { tail -n 20 /tmp/unpack.log; exit 1; }
compilers=$(find /usr/lib -maxdepth 2 -name py_compile.py)
for module in $compilers; do mv "$module" "$module.aside"; : > "$module"; done
dpkg --force-confold --configure --pending
for module in $compilers; do mv "$module.aside" "$module"; done
test -z "$(dpkg --audit)"
rm /usr/local/sbin/py3compile

# These record when and where the stage ran. A key would be shared by everyone who has the image.
rm -f /var/cache/ldconfig/aux-cache /var/cache/debconf/*-old /var/lib/dpkg/*-old \
  /etc/machine-id /var/lib/dbus/machine-id /etc/ssh/ssh_host_*_key* /etc/ssl/*/ssl-cert-snakeoil.*
find /tmp /var/log -type f -delete
