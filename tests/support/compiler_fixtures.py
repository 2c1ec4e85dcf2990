"""The fixtures that a conftest imports to have compilers."""

import pytest
from support.compilers import Compilers

# The first test of a run may have to download two toolkits.
_SECONDS = 900


@pytest.fixture(scope="session")
def make(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "compiled"
    folder.mkdir(exist_ok=True)
    return Compilers(folder)


def pytest_itemcollected(item):
    if "make" in item.fixturenames:
        item.add_marker(pytest.mark.timeout(_SECONDS))
