# What holds for every `run` step. It is part of each step's key.
# `apt` on a foreign base leaves out the same files.

# Variables that keep clocks, questions and download caches out of the layer.
# Those of the image and of the step win.
env:
  SOURCE_DATE_EPOCH: "946684800"
  PYTHONDONTWRITEBYTECODE: "1"
  PYTHONHASHSEED: "0"
  DEBIAN_FRONTEND: noninteractive
  PIP_NO_CACHE_DIR: "1"
  PIP_DISABLE_PIP_VERSION_CHECK: "1"
  UV_NO_CACHE: "1"
  NO_UPDATE_NOTIFIER: "1"

# New files in these folders are left out of the layer, and the build names them.
temporary: [tmp, var/tmp]

# These stay as they were below the step, unless it deletes them.
unchanged:
  # Logs and caches, which record when the step ran.
  - var/log/alternatives.log
  - var/log/apt/*
  - var/log/dpkg.log
  - var/log/faillog
  - var/log/fontconfig.log
  - var/log/lastlog
  - var/cache/apt/*.bin
  - var/cache/apt/archives/*.deb
  - var/cache/debconf/*-old
  - var/cache/ldconfig/aux-cache
  - var/lib/dpkg/*-old
  - root/.npm
  - home/*/.npm
  # Identities that packages make when they are installed. Everyone with the image would share them.
  - etc/machine-id
  - var/lib/dbus/machine-id
  - etc/ssh/ssh_host_*_key*
  - etc/ssl/*/ssl-cert-snakeoil.*
