import json

import pytest
from support.debian_archive import Debian, Signer

from cubake.sources.debian import packages as debian_module


@pytest.fixture(scope="session")
def archive_signer(tmp_path_factory):
    signer = Signer(tmp_path_factory.mktemp("gpg"))
    yield signer
    signer.stop()


@pytest.fixture
def debian(server, archive_signer, project, monkeypatch):
    """A stand-in for Debian, which the project's mirrors.yaml names."""
    monkeypatch.setattr(debian_module, "DEBIAN_KEYRING", archive_signer.keyring)
    stand_in = Debian(server, archive_signer)
    project.write("mirrors.yaml", json.dumps(stand_in.mirrors))
    return stand_in
