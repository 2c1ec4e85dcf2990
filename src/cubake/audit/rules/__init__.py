"""Lists the rules by name. Each is a module with `NAME` and `check(subject)`."""

from collections.abc import Callable, Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.audit.rules import (
    bundled_compiler,
    container_runtime,
    cpu_arch,
    cpu_feature,
    cpu_only_build,
    cuda_mix,
    damaged_file,
    driver_library,
    executable_stack,
    gpu_code,
    missing_compiler,
    missing_library,
    missing_part,
    no_gpu_code,
    package_conflict,
    package_version,
    page_size,
    ptx_version,
    python_version,
    symbol_version,
    undefined_symbol,
)

# In the order of the report: what would stop it first, first.
RULES: dict[str, Callable[[AuditSubject], Iterator[Finding]]] = {
    rule.NAME: rule.check
    for rule in (
        damaged_file,
        cpu_arch,
        container_runtime,
        python_version,
        gpu_code,
        ptx_version,
        no_gpu_code,
        cpu_only_build,
        driver_library,
        missing_library,
        missing_part,
        symbol_version,
        undefined_symbol,
        executable_stack,
        cuda_mix,
        package_conflict,
        package_version,
        page_size,
        cpu_feature,
        missing_compiler,
        bundled_compiler,
    )
}
