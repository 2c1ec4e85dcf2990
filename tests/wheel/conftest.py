import shutil
from pathlib import Path

import pytest


@pytest.fixture
def sample(project):
    """Copies one of projects/ into the working folder."""
    return lambda name: shutil.copytree(Path(__file__).with_name("projects") / name, Path(name))
