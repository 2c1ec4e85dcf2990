#!/bin/sh
# Turns extracted Debian packages into an installed system. The packages are in /debs, and the
# arguments are further architectures. Under QEMU each new process is dear, so it starts few.
set -eu
export DEBIAN_FRONTEND=noninteractive DEBCONF_NONINTERACTIVE_SEEN=true LC_ALL=C
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin
# Under QEMU, the builder's own tar, sed and the like are here. Each loader skips the other's files.
if [ -e /cubake/native/ld.so ]; then
  export PATH="/cubake/native/bin:$PATH" LD_LIBRARY_PATH=/cubake/native/lib
fi

mkdir -p /etc/dpkg/dpkg.cfg.d /usr/local/sbin /usr/local/bin /var/lib/dpkg
cat > /etc/dpkg/dpkg.cfg.d/cubake <<'END'
force-unsafe-io
path-exclude=/usr/share/doc/*
path-include=/usr/share/doc/*/copyright
path-include=/usr/share/doc/apt/examples/*
path-exclude=/usr/share/info/*
path-exclude=/usr/share/lintian/*
path-exclude=/usr/share/locale/*
path-exclude=/usr/share/man/*
END
printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
: > /var/lib/dpkg/status

# Found before the real ones while dpkg runs. What the last would do is done in one go below.
stand_ins="py3compile update-ca-certificates"
for name in $stand_ins; do ln -s /usr/bin/true "/usr/local/sbin/$name"; done
ln -s /usr/bin/mawk /usr/local/sbin/awk

for arch in "$@"; do dpkg --add-architecture "$arch"; done
dpkg --force-depends --install /debs/base-passwd_*.deb
dpkg --force-depends --install /debs/base-files_*.deb /debs/dpkg_*.deb /debs/libc6_*.deb
rest=$(ls /debs/*.deb | grep -Ev "/(base-passwd|base-files|dpkg|libc6)_.*_$(dpkg --print-architecture)")
dpkg --force-depends --force-confold --unpack $rest 2> /tmp/unpack.log ||
  { tail -n 20 /tmp/unpack.log; exit 1; }
# Python's own packages byte-compile their library by running this module.
compilers=$(find /usr/lib -maxdepth 2 -name py_compile.py)
for module in $compilers; do mv "$module" "$module.aside"; : > "$module"; done
dpkg --force-depends --force-confold --configure --pending
for module in $compilers; do mv "$module.aside" "$module"; done
test -z "$(dpkg --audit)"

for name in $stand_ins awk; do rm "/usr/local/sbin/$name"; done
if [ -d /usr/share/ca-certificates/mozilla ]; then
  ln -sf /usr/share/ca-certificates/mozilla/*.crt /etc/ssl/certs/
  perl -e 'for (@ARGV) { (my $pem = $_) =~ s/crt$/pem/; rename $_, $pem or die }' /etc/ssl/certs/*.crt
  openssl rehash /etc/ssl/certs
  sed -s '$a\' /usr/share/ca-certificates/mozilla/*.crt > /etc/ssl/certs/ca-certificates.crt
fi

# These record when and where the stage ran.
rm -f /var/cache/ldconfig/aux-cache /var/cache/debconf/*-old /var/lib/dpkg/*-old /etc/machine-id
find /tmp /var/log -type f -delete
