"""Resolves and downloads each kind of source."""

from cubake.sources import conda, models, oci
from cubake.sources.bases.apt import AptState, source_files
from cubake.sources.bases.facts import BaseFiles
from cubake.sources.cargo_lock import cargo_manifests, crates_in
from cubake.sources.debian.packages import PackageSet
from cubake.sources.debian.source_packages import DebianSources
from cubake.sources.fetch import Fetcher, missing_from
from cubake.sources.kinds import file_for, kind_of
from cubake.sources.local import (
    COPY_NAME,
    IN_PROJECT,
    local_folder,
    local_input,
    local_wheel,
    parse_replacement,
    stored_copy,
)
from cubake.sources.python.direct import DirectRequirement
from cubake.sources.python.direct_kinds import (
    FOLDER,
    is_unchanged,
    lock_download,
    lock_path,
    lock_repository,
)
from cubake.sources.python.held_back import HeldBack, held_back, limits_on
from cubake.sources.python.listed_hashes import require_listed_hashes
from cubake.sources.python.metadata import Metadata, facts_of
from cubake.sources.python.platform import Platform
from cubake.sources.python.project import PythonProject, read_project, write_empty_wheel
from cubake.sources.python.projects.declared import (
    build_requires,
    read_declared,
    requires_python,
)
from cubake.sources.python.projects.own_lock import OwnLock, read_own_lock
from cubake.sources.python.projects.state import project_state, written_lines
from cubake.sources.python.projects.synced import (
    AskBackEnd,
    ProjectIndex,
    SyncedProject,
    groups_taken,
    read_synced,
)
from cubake.sources.python.pypi import Indexes, PackageIndex
from cubake.sources.python.requirement_lines import (
    RequirementLine,
    lines_of,
    parse_requirement,
    require_variables,
)
from cubake.sources.python.solver import RequirementSet, Solver
from cubake.sources.python.uv_output import Node, Package, Solution, UnresolvableError, Versions
from cubake.sources.wraps import wraps_in
