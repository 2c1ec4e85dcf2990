"""The fixture that a conftest imports to have a small disk."""

import subprocess

import pytest


@pytest.fixture
def mount():
    """Puts a small tmpfs on a folder."""
    mounted = []

    def on(folder, options):
        folder.mkdir(exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("Mounting a tmpfs needs root")
        mounted.append(folder)

    yield on
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)
