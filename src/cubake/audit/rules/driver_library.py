"""Reports that the wrong libcuda would load, or that the one that loads is too old."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.cuda import cuda_releases
from cubake.audit.cuda.driver import (
    COMPAT_SETTINGS,
    COMPAT_VARIABLE,
    SONAME,
    CompatOverlay,
    CudaDriver,
    stock_driver,
)
from cubake.audit.findings import Finding
from cubake.inventory.records import Binary, FileRecord
from cubake.text import dotted, listed

NAME = "driver-library"
# Images made on a Jetson keep empty files here, over which its runtime mounts the driver.
_MOUNT_POINTS = ("-linux-gnu/nvidia/", "-linux-gnu/tegra/")
_HOOK_FOLDER = "usr/local/cuda/compat_orin"
_HOOK_GPU = "8.7"
"""The container toolkit reads that folder for this GPU alone."""


def check(subject: AuditSubject) -> Iterator[Finding]:
    loading = dict.fromkeys([subject.default_driver, *subject.drivers.values()])
    for driver in loading:
        if driver.kind == "stub":
            yield _stub(driver)
        elif driver.kind == "compat":
            yield from _compat(subject, driver)
    for overlay in subject.overlays:
        yield from _overlay(overlay)
    yield from _crashes_the_hook(subject)
    yield from _python_opens_newer_cuda(subject)
    for driver in subject.shipped_drivers:
        if driver.kind == "stub" and driver not in loading and subject.role != "image":
            yield from _stub_off_the_path(driver)
    for entry, binary in subject.inventory.binaries:
        driver, major = subject.driver_for(entry.path), cuda_releases.runtime_major(binary)
        if driver.cuda and major > driver.cuda[0]:
            yield _runtime_too_new(subject, entry, major, driver)
        elif driver.cuda and not major and not _is_part_of_a_driver(subject, entry, binary):
            yield from _opens_newer_cuda(subject, entry, binary, driver)


def _is_part_of_a_driver(subject: AuditSubject, entry: FileRecord, binary: Binary) -> bool:
    return subject.is_in_overlay(entry.path) or subject.loader.driver_provides(binary.soname)


def _python_opens_newer_cuda(subject: AuditSubject) -> Iterator[Finding]:
    driver = subject.default_driver
    for package in subject.packages.installed.values() if driver.cuda else ():
        sources = subject.packages.sources_of(f"{package.folder}/METADATA")
        named = {
            source.path: majors
            for source in sources
            if source.python and (majors := cuda_releases.majors_named(source.python.libraries))
        }
        if (major := min(map(min, named.values()), default=0)) > driver.cuda[0]:
            yield Finding(
                NAME,
                "warning",
                next(iter(named)),
                f"It opens the libraries of CUDA {major} by name, which the {driver.description} "
                f"that would load on {subject.board.name} does not serve.",
                _older_build(subject, major, driver),
            )


def _overlay(overlay: CompatOverlay) -> Iterator[Finding]:
    if overlay.setting not in COMPAT_SETTINGS:
        setting = f"{COMPAT_VARIABLE} is '{overlay.setting}'"
        message = f"{setting}, so the launcher will start nothing."
        yield Finding(NAME, "error", ".", message, f"It takes {listed(COMPAT_SETTINGS)}.")
    if not overlay.driver or (overlay.driver.kind == "stub" and not overlay.chosen):
        message = f"A recipe says that this folder holds a compat driver; it has no real {SONAME}."
        fix = "Check the recipe's source, and the files that it keeps."
        yield Finding(NAME, "error", overlay.folder, message, fix)


def _crashes_the_hook(subject: AuditSubject) -> Iterator[Finding]:
    board, folder = subject.board, subject.inventory.tree.resolve(_HOOK_FOLDER)
    is_read = board.compat.package == "orin" and board.compute_capability == _HOOK_GPU
    if folder and is_read and subject.role == "image":
        yield Finding(
            NAME,
            "warning",
            folder.path,
            f"On {board.name}, NVIDIA's container toolkit reads /{_HOOK_FOLDER}. Its release "
            "1.19.1 crashes on the CUDA 13.2 driver there, and `docker run` exits with 125.",
            "Move that folder elsewhere, or use another release of the toolkit.",
        )


def _stub(driver: CudaDriver) -> Finding:
    covered = any(folder in driver.path for folder in _MOUNT_POINTS)
    unless = ", unless the container runtime mounts the driver over it" if covered else ""
    return Finding(
        NAME,
        "warning" if covered else "error",
        driver.path,
        f"This stub or empty file would load as {SONAME} in place of the board's driver{unless}. "
        "CUDA will find no GPU.",
        "Delete it, or take its folder off the search path. A stub is for linking only.",
    )


def _stub_off_the_path(driver: CudaDriver) -> Iterator[Finding]:
    if "stubs" not in driver.path.split("/"):
        yield Finding(
            NAME,
            "warning",
            driver.path,
            "This stub or empty file will hide the board's driver if its folder is put on "
            "LD_LIBRARY_PATH.",
            "Delete it. A stub is for linking only.",
        )


def _compat(subject: AuditSubject, driver: CudaDriver) -> Iterator[Finding]:
    board, stock = subject.board, stock_driver(subject.board)
    would_load = f"This {driver.description} would load in place of the board's"
    remove = "Take its folder off the search path, or leave it out."
    setting = next(
        (overlay.setting for overlay in subject.overlays if overlay.driver == driver), ""
    )
    if setting:
        instead = "off" if board.compat.use == "forbidden" else "auto"
        remove = f"Set {COMPAT_VARIABLE}={instead}, or leave its layer out."
    if board.compat.use == "forbidden":
        yield Finding(
            NAME, "error", driver.path, f"{would_load}, and {board.name} forbids one.", remove
        )
    elif not driver.cuda and setting == "auto":
        message = (
            "This compat driver does not say which CUDA it is for. The audit assumes that it is "
            f"newer than {dotted(stock.cuda)}, so that the launcher chooses it."
        )
        yield Finding(NAME, "warning", driver.path, message, "Check its version by hand.")
    elif not driver.cuda:
        message = (
            f"{would_load}, and does not say which CUDA it is for. It fails with error 803 unless "
            f"that is newer than {dotted(stock.cuda)}."
        )
        yield Finding(NAME, "warning", driver.path, message, "Check its version by hand.")
    elif driver.cuda <= stock.cuda:
        message = (
            f"{would_load}, and is not newer than the {stock.description} of {board.name}. "
            "CUDA will fail with error 803."
        )
        yield Finding(NAME, "error", driver.path, message, remove)
    elif driver == subject.assumed_compat:
        folder = driver.path.rpartition("/")[0] or "."
        yield Finding(
            NAME,
            "warning",
            driver.path,
            f"{board.name} requires a compat driver, and no search path leads to this one. "
            "The audit assumes that a script will switch it on.",
            f"Put {folder} first on LD_LIBRARY_PATH, and say so with `--library-path {folder}`.",
        )


def _runtime_too_new(
    subject: AuditSubject, entry: FileRecord, major: int, driver: CudaDriver
) -> Finding:
    return Finding(
        NAME,
        "error",
        entry.path,
        f"It uses the CUDA {major} runtime, and on {subject.board.name} a {driver.description} "
        "would load. CUDA will fail with error 35.",
        _older_build(subject, major, driver),
    )


def _opens_newer_cuda(
    subject: AuditSubject, entry: FileRecord, binary: Binary, driver: CudaDriver
) -> Iterator[Finding]:
    """A file that does not link the runtime still shows its CUDA, by its cubins or its strings."""
    compiled_by = binary.cuda.built_with[0] if binary.gpu_code and binary.cuda.built_with else 0
    named = cuda_releases.majors_named(binary.named_libraries)
    if compiled_by > driver.cuda[0]:
        major, sign = compiled_by, f"Its GPU code was compiled by CUDA {compiled_by}"
    elif (major := max(map(cuda_releases.major_in_soname, binary.needed), default=0)) > driver.cuda[
        0
    ]:
        sign = f"It links libraries of CUDA {major}"
    elif (major := min(named, default=0)) > driver.cuda[0]:
        sign = f"It opens the libraries of CUDA {major} by name"
    else:
        return
    yield Finding(
        NAME,
        "warning" if major in named and major != compiled_by else "error",
        entry.path,
        f"{sign}, which the {driver.description} that would load on {subject.board.name} does "
        "not serve. It will fail when it first uses the GPU.",
        _older_build(subject, major, driver),
    )


def _older_build(subject: AuditSubject, major: int, driver: CudaDriver) -> str:
    fix = f"Take a build for CUDA {driver.cuda[0]}"
    if subject.board.compat.use != "forbidden":
        fix += f", or put a CUDA {major} compat driver first on LD_LIBRARY_PATH"
    return f"{fix}."
