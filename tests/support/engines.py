"""A second Docker engine, which starts empty. It takes root."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

_WITH_LOOPBACK = 'ip link set lo up; exec "$@"'


@contextmanager
def running_engine(home, *flags, settings=None, programs=None):
    """Gives its address, and the words that run a command in its network.

    `programs` is a folder with another dockerd and containerd than this machine's.
    """
    (home / "json").write_text(json.dumps(settings or {}))
    places = {"config-file": "json", "data-root": "data", "exec-root": "run", "pidfile": "pid"}
    # In a network of its own, or it would take the real engine's bridge away.
    command = ["timeout", "4h", "unshare", "--net", "sh", "-c", _WITH_LOOPBACK, "sh", "dockerd"]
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
