"""Runs the steps of `wheel -r` in order."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cubake.audit.rules import no_gpu_code
from cubake.errors import CubakeError, InputError, as_cubake_error
from cubake.lock import lone_set
from cubake.remote.repository import RemoteFile
from cubake.results import WheelIndexResult, WheelOutcome
from cubake.review import ComplianceDocuments, source_date
from cubake.spec.board import Board
from cubake.spec.manifest import Input
from cubake.spec.reading.yaml_reader import at
from cubake.stage.buildkit import BuildKit
from cubake.store import fingerprint, sha256_of
from cubake.terminal import err, out, print_error, warn
from cubake.text import counted, printable
from cubake.wheel.index.folder import IndexFolder
from cubake.wheel.index.member import MemberBuild
from cubake.wheel.index.needs import NeededWheel, SetNeeds, needs_of
from cubake.wheel.index.pages import PAGE, links_page
from cubake.wheel.index.record import LOCK, NOTICE, SBOM, IndexedWheel
from cubake.wheel.made import CheckedWheel
from cubake.wheel.options import WheelOptions, linux_boards, python_of
from cubake.workspace import Workspace


class IndexBuild:
    def __init__(
        self, options: WheelOptions, folder: Path, workspace: Workspace, buildkit: BuildKit
    ) -> None:
        self.options, self.workspace, self.buildkit = options, workspace, buildkit
        self.folder = IndexFolder(folder, workspace)
        settings = options.settings.model_dump(exclude={"memory_per_job"}, exclude_defaults=True)
        self._options_sha256 = fingerprint(settings, options.cuda)

    def build(self, files: Sequence[Path], torch: str | None) -> WheelIndexResult:
        if not files:
            raise InputError("No requirements file is named.", fix="Name one or more.")
        self.folder.renew()
        # A set that cannot be resolved should not wait for another board's compiles.
        boards = linux_boards(self.workspace.catalog, self.options.boards)
        sets = [self._needs(files, board, torch) for board in boards]
        outcomes = [outcome for needs in sets for outcome in self._provide(needs)]
        for needs in sets:
            self._print_summary(needs, outcomes)
        page = self.folder.path / PAGE
        return WheelIndexResult(tuple(outcomes), page if page.exists() else None)

    def _needs(self, files: Sequence[Path], board: Board, torch: str | None) -> SetNeeds:
        workspace = self.workspace
        python = python_of(workspace.catalog, board, self.options.python)
        err.print(f"Resolving the set for {board.name} and Python {python}")
        more = (at("--torch", f"torch=={torch}"),) if torch else ()
        with lone_set(files, board, python, workspace, self.buildkit, "read", more) as chosen:
            return needs_of(chosen, board, workspace.knowledge)

    def _provide(self, needs: SetNeeds) -> Iterator[WheelOutcome]:
        provided: list[IndexedWheel] = []
        for needed in needs.needed:
            source = needed.source
            outcome = WheelOutcome(source.name, source.version, needs.board.name, "kept")
            wheel = self._present(needs, source)
            if not wheel:
                try:
                    wheel = self._build(needs, needed, provided)
                except Exception as error:
                    failure = as_cubake_error(error)
                    if not failure:
                        raise
                    print_error(failure)
                    yield replace(outcome, state="failed", error=failure)
                    continue
                outcome = replace(outcome, state="built")
            elif wheel.options_sha256 != self._options_sha256:
                # An option that one failed package needs should not cost the others their compiles.
                path = self.folder.path / wheel.path
                warn(f"{path} was built with other options. To build it again, remove it.")
            self.folder.select(needs.selection(wheel))
            provided.append(wheel)
            yield replace(outcome, wheel=self.folder.path / wheel.path)

    def _present(self, needs: SetNeeds, source: Input) -> IndexedWheel | None:
        for wheel in self.folder.read().wheels:
            is_checked = wheel.imported or not self.options.run_import
            if is_checked and needs.is_met_by(wheel, source) and not self.folder.damage_in(wheel):
                return wheel
        return None

    def _build(
        self, needs: SetNeeds, needed: NeededWheel, provided: list[IndexedWheel]
    ) -> IndexedWheel:
        source = needed.source
        err.print(f"Building {source.name} {source.version}, since {needed.reason}", style="bold")
        with self.workspace.store.scratch() as scratch:
            # Its import may need the wheels that were built before it.
            page = scratch / PAGE
            page.write_text(links_page(provided, self.folder.path.resolve().as_uri()), "utf-8")
            links = (*needs.indexes.links, page.as_uri())
            indexes = replace(needs.indexes, links=links, are_given=True)
            build = MemberBuild(source, needs, indexes, self.options, self.workspace, self.buildkit)
            with build.checked() as checked:
                return self._add(checked, build)

    def _add(self, checked: CheckedWheel, build: MemberBuild) -> IndexedWheel:
        source, needs = build.sdist, build.needs
        file, inventory, [report] = checked.made.file, checked.made.inventory, checked.reports
        documents = ComplianceDocuments(inventory, self.workspace, needs.board)
        texts = {
            SBOM: checked.sbom,
            NOTICE: documents.notice(None, source_date()).encode(),
            LOCK: checked.lock.encode(),
        }
        for end, text in texts.items():
            file.with_suffix(end).write_bytes(text)
        files = [file, *map(file.with_suffix, texts)]
        package = next(one for one in inventory.distributions if "/" not in one.folder)
        targets = {name for _, binary in inventory.binaries for name in binary.gpu_targets}
        warnings = (one for one in report.findings if one.severity == "warning")
        wheel = IndexedWheel(
            name=source.name,
            version=source.version,
            source_sha256=source.sha256,
            options_sha256=self._options_sha256,
            board=needs.board.name,
            python=needs.platform.python,
            bound_to=build.bound_to,
            file=file.name,
            files={
                path.name: RemoteFile(sha256=sha256_of(path), size=path.stat().st_size)
                for path in files
            },
            requires_python=package.field("requires-python"),
            gpu_code=tuple(sorted(targets)),
            licenses=tuple(
                dict.fromkeys(name for part in documents.bill.components for name in part.licenses)
            ),
            warnings=tuple(one.message for one in warnings if one.rule != no_gpu_code.NAME),
            imported=self.options.run_import,
        )
        self.folder.add(wheel, file.parent)
        return wheel

    def _print_summary(self, needs: SetNeeds, outcomes: Sequence[WheelOutcome]) -> None:
        board, python, fitting = needs.board, needs.platform.python, len(needs.fitting)
        total = counted(fitting + len(needs.needed), "package")
        out.print(f"{board.name}, Python {python}: {total}, {fitting} with no build", style="bold")
        own = [outcome for outcome in outcomes if outcome.board == board.name]
        for outcome in own:
            detail = _first_words(outcome.error) if outcome.error else outcome.wheel
            out.print(printable(f"  {outcome.state:6}  {outcome.name} {outcome.version}  {detail}"))
        if names := [outcome.name for outcome in own if outcome.wheel]:
            constraints = self.folder.path / needs.selection().path
            out.print(
                f"On {board.name}: {shlex.join(['pip', 'install', '-c', str(constraints), *names])}"
            )
        if not self.options.python and board.os.python not in (None, python):
            out.print(f"For the Python of {board.os.name} itself, add --python {board.os.python}.")


def _first_words(error: CubakeError) -> str:
    first, second, *_ = [*error.what.splitlines(), ""]
    return f"{first} {second.strip()}" if first.endswith(":") else first
