"""Defines the nox sessions. Most run a `cubake` command, and pass it the arguments after `--`."""

import sys
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_existing_virtualenvs = True
nox.options.stop_on_first_error = True
nox.options.sessions = ["lint", "test"]

IMAGES = sorted(path.parent.name for path in Path(__file__).parent.glob("images/*/image.yaml"))


def install(session: nox.Session, pins: str = "run") -> None:
    # Where this is set, each cubake that a test or session starts would compile all its imports.
    session.env["PYTHONDONTWRITEBYTECODE"] = ""
    session.install("--quiet", "--require-hashes", "-r", f"requirements/{pins}.txt")
    session.install("--quiet", "--no-deps", "-e", ".")


@nox.session
def setup(session: nox.Session) -> None:
    """Install and start what this machine lacks."""
    install(session)
    flags = {"test": "--for-tests", "test-slow": "--for-slow-tests"}
    session.run("cubake", "setup", *(flags[name] for name in flags if name in sys.argv))


def add_build_session(image: str) -> None:
    def build(session: nox.Session) -> None:
        install(session)
        session.run("cubake", "build", image, *session.posargs)
        session.run("cubake", "check", image)
        session.run("cubake", "sbom", image)

    build.__doc__ = f"Build, audit and check cubake/{image}, and write its SBOM."
    nox.session(name=f"build-{image}")(build)


def add_command_session(command: str) -> None:
    def run(session: nox.Session) -> None:
        install(session)
        session.run("cubake", command, *session.posargs)

    run.__doc__ = f"Run `cubake {command}`."
    nox.session(name=command)(run)


for name in IMAGES:
    add_build_session(name)
for name in ("audit", "check", "sbom", "review", "release", "publish", "deploy", "wheel", "cache"):
    add_command_session(name)


@nox.session
def lock(session: nox.Session) -> None:
    """Bring the existing locks, Dockerfiles, schemas and commands.md up to date. Takes --update."""
    install(session)
    for image in IMAGES:
        if Path("images", image, "lock.yaml").exists():
            session.run("cubake", "lock", image, *session.posargs)
        if Path("images", image, "Dockerfile").exists():
            session.run("cubake", "render", image)
    session.run("python", "-m", "cubake.spec.schemas", "schemas")
    session.run("python", "-m", "cubake.cli.reference", "docs/reference/commands.md")


@nox.session
def test(session: nox.Session) -> None:
    """Run the tests, except the slow ones, three at a time; -- -n0 runs them in one process."""
    install(session, "dev")
    workers = ["--numprocesses=3", "--dist=loadgroup", "--no-loadscope-reorder"]
    session.run("pytest", *workers, *session.posargs)


@nox.session(name="test-slow")
def test_slow(session: nox.Session) -> None:
    """Run the slow tests, which `test` leaves out."""
    install(session, "dev")
    session.run("pytest", "-m", "slow", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the order of imports between packages."""
    install(session, "dev")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual as a site in site/, and fail on a broken link; -- serve shows it live."""
    session.install("--quiet", "--require-hashes", "-r", "requirements/docs.txt")
    session.run("zensical", *(session.posargs or ["build", "--clean", "--strict"]))


@nox.session
def bench(session: nox.Session) -> None:
    """Run benchmarks/build.py, or another: -- NAME [ARGUMENTS]."""
    install(session, "dev")
    name, *arguments = session.posargs or ["build"]
    session.run("python", f"benchmarks/{name}.py", *arguments)


@nox.session
def pins(session: nox.Session) -> None:
    """Write requirements/ from pyproject.toml. Takes --upgrade."""
    session.install("uv")
    inputs = {
        "launcher": ["--group", "launcher"],
        "run": ["pyproject.toml"],
        "dev": ["pyproject.toml", "--group", "dev"],
        "docs": ["--group", "docs"],
    }
    flags = ["--universal", "--python-version=3.11", "--generate-hashes", "--no-header", "--quiet"]
    for name, sources in inputs.items():
        output = f"--output-file=requirements/{name}.txt"
        session.run("uv", "pip", "compile", *sources, *flags, output, *session.posargs)
