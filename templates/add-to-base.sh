#!/bin/sh
# Installs the packages in /cubake/debs into a foreign base. Its own apt puts them in order.
set -eu
export DEBIAN_FRONTEND=noninteractive DEBCONF_NONINTERACTIVE_SEEN=true LC_ALL=C
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
# The packages' scripts are for Debian's Python, which need not be the one that the base prefers.
unset PYTHONHOME PYTHONPATH

policy=/usr/sbin/policy-rc.d
if [ ! -e "$policy" ]; then
  printf '#!/bin/sh\nexit 101\n' > "$policy"
  chmod +x "$policy"
  trap 'rm "$policy"' EXIT
fi
mkdir -p /tmp/no-lists/partial
apt-get install --yes --no-remove --no-install-recommends --allow-downgrades \
  -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=/tmp/no-lists \
  -o Dir::State::Lists=/tmp/no-lists -o APT::Sandbox::User=root -o Dpkg::Use-Pty=false \
  -o Dpkg::Options::=--force-confold -o Dpkg::Options::=--force-unsafe-io /cubake/debs/*.deb
rm -r /tmp/no-lists
