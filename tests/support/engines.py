"""A second Docker engine, which starts empty. It takes root."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from cubake.sources.debian.packages import PackageSet
from cubake.sources.fetch import Fetcher
from cubake.spec.catalog import Catalog
from cubake.workspace import Workspace

CONTAINERD_STORE = {"features": {"containerd-snapshotter": True}}
_WITH_LOOPBACK = 'ip link set lo up; exec "$@"'
# dockerd starts a containerd of its own, in its data folder, only if it finds none running.
_HIDE_CONTAINERD = "[ ! -d /run/containerd ] || mount -t tmpfs tmpfs /run/containerd; "


def newer_engine(store, folder):
    """Unpacks Debian 13's engine, which has the containerd image store, and gives `programs`."""
    arch = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    fetcher = Fetcher(Workspace(Catalog(Path.cwd()), store))
    debs = fetcher.apt.resolve(PackageSet("trixie", arch, ("docker.io", "containerd"), False))
    fetcher.fetch(debs)
    for deb in debs:
        subprocess.run(["dpkg-deb", "-x", store.blob(deb.sha256), folder], check=True, timeout=300)
    return folder / "usr"


@contextmanager
def running_engine(home, *flags, settings=None, programs=None):
    """Gives its address, and the words that run a command in its network.

    `programs` is a folder with another dockerd and containerd than this machine's.
    """
    (home / "json").write_text(json.dumps(settings or {}))
    places = {"config-file": "json", "data-root": "data", "exec-root": "run", "pidfile": "pid"}
    # In a network of its own, or it would take the real engine's bridge away.
    apart = ["--net", "sh", "-c", _WITH_LOOPBACK]
    if programs:
        apart = ["--net", "--mount", "sh", "-c", _HIDE_CONTAINERD + _WITH_LOOPBACK]
    command = ["timeout", "4h", "unshare", *apart, "sh", "dockerd"]
    command += ["--bridge=none", "--iptables=false"]
    command += [f"--{flag}={home / name}" for flag, name in places.items()]
    command += [f"--containerd{kind}-namespace=cubake-test{kind}" for kind in ("", "-plugins")]
    command += [f"--host=unix://{home}/sock", *flags]
    path = f"{programs}/sbin:{programs}/bin:" * bool(programs) + os.environ["PATH"]
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(
            command, stdout=log, stderr=log, env=os.environ | {"PATH": path}
        ) as daemon,
    ):
        try:
            while "API listen on" not in (said := (home / "log").read_text()):
                assert daemon.poll() is None, said
                time.sleep(0.1)
            yield f"unix://{home}/sock", ["nsenter", "--net", "-t", (home / "pid").read_text()]
        finally:
            daemon.terminate()
