"""Which images of bottom layers a build removes from an engine that others use too."""

import os
import socket
import time
from unittest.mock import Mock

from cubake import engine
from cubake.layers import EarlyLoad, load_stack
from cubake.layers.early_load import UNFINISHED_LABEL
from cubake.onboard.docker_cli import NAME_LABEL

NO_PROCESS = 1 << 30


def test_a_build_removes_only_its_own_and_those_of_ended_builds(project, store, monkeypatch):
    project.image("mine", "[]")
    early, other = (EarlyLoad(load_stack(project.catalog, "mine"), store) for _ in range(2))
    here, now = socket.gethostname(), time.time()
    owners = {
        "own": early._owner,
        "killed": f"{here} {NO_PROCESS} {now}",
        "days old": f"elsewhere 7 {now - 200_000}",
        "in another thread": other._owner,
        "in another process": f"{here} {os.getppid()} {now}",
        "on another machine": f"elsewhere {NO_PROCESS} {now}",
    }
    client, removed = Mock(), []
    client.api.images.return_value = [
        {"Id": name, "Labels": {NAME_LABEL: "mine", UNFINISHED_LABEL: owner}}
        for name, owner in owners.items()
    ]
    client.api.containers.return_value = [
        {"Id": "unpacker", "ImageID": "killed"},
        {"Id": "the user's", "ImageID": "finished"},
    ]
    monkeypatch.setattr(engine, "connect", lambda: client)
    monkeypatch.setattr(engine, "remove_if_untagged", lambda _, image: removed.append(image))
    with early:
        pass
    assert removed == ["own", "killed", "days old"]
    client.api.remove_container.assert_called_once_with("unpacker", v=True)
