"""Keeps the import paths of cubake 0.1.0 working, although modules and names have changed since.

Nothing in cubake uses these names. Only `cubake.api` is a public interface from now on.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# Paths are relative to `cubake`. An old module's path gives the new module itself. An old name,
# written MODULE:NAME, is under the path that its module had in 0.1.0.
OLD_NAMES = {
    "audit.coverage:Fit": "audit.coverage:GpuFit",
    "audit.driver:Driver": "audit.driver:CudaDriver",
    "audit.findings:Verdict": "audit.findings:AuditVerdict",
    "audit.launcher": "audit.compat_overlays",
    "audit.launcher:Overlay": "audit.compat_overlays:CompatOverlay",
    "audit.loader:Found": "audit.loader:FoundLibrary",
    "audit.loader:Loaded": "audit.loader:LoadedObject",
    "audit.loader:Need": "audit.loader:NeededLibrary",
    "audit.loader:Process": "audit.loader:LoadedProcess",
    "audit.reach": "audit.used_files",
    "audit.rules.cuda_mix:Files": "audit.rules.cuda_mix:BinaryFiles",
    "audit.subject": "audit.analysis",
    "audit.subject:Role": "audit.analysis:TargetRole",
    "audit.subject:Subject": "audit.analysis:AuditSubject",
    "build.built": "build.record",
    "build.foreign": "build.foreign_base",
    "build.in_engine": "build.engine_cache",
    "build.materials": "build.inputs",
    "build.materials:Piece": "build.inputs:PlacedInput",
    "build.materials:local_input": "sources.local:local_input",
    "build.materials:pieces_of": "build.inputs:inputs_of",
    "build.materials:toolchain_pieces": "build.inputs:toolchain_inputs",
    "build.stages:Command": "build.stages:StageCommand",
    "build.steps:Context": "build.steps:BuildContext",
    "build.steps:LAYER_REVISION": "build.keys:LAYER_REVISION",
    "checks.runner:Elsewhere": "checks.runner:OtherOsRunner",
    "checks.runner:Runner": "checks.runner:CheckRunner",
    "cli.arguments:Image": "cli.arguments:ImageArgument",
    "cli.commands.build:Cache": "cli.commands.build:CacheOption",
    "cli.commands.new:Name": "cli.commands.new:NameArgument",
    "compliance.bill:Component": "compliance.bill:SbomComponent",
    "compliance.bill:File": "compliance.bill:ComponentFile",
    "compliance.bill:Kind": "compliance.bill:ComponentKind",
    "compliance.collect.base_image:adopt_inherited": "compliance.collect.base_image:link_to_base",
    "compliance.collect.layers:credit_compiled": "compliance.collect.layers:set_compiled_origin",
    "compliance.collect.nvidia:Recogniser": "compliance.collect.nvidia:NvidiaFileRecogniser",
    "compliance.collect.nvidia:plain_path": "compliance.collect.nvidia:unversioned_path",
    "compliance.diff:Facts": "compliance.diff:ComponentFacts",
    "compliance.diff:Summary": "compliance.diff:SbomSummary",
    "compliance.notice:Text": "compliance.notice:LicenseText",
    "compliance.policy:Nvidia": "compliance.policy:NvidiaPolicy",
    "compliance.policy:OpenSource": "compliance.policy:OpenSourcePolicy",
    "compliance.policy:Place": "compliance.policy:DestinationName",
    "compliance.policy:is_named": "compliance.policy:matches_file_pattern",
    "compliance.rules:Case": "compliance.rules:ReviewSubject",
    "compliance.verdict:Verdict": "compliance.verdict:LicenseVerdict",
    "compliance.verdict:judge": "compliance.verdict:license_verdict",
    "errors:MAKE_ROOM": "errors:DISK_FULL_FIX",
    "host.needs": "host.prerequisites",
    "host.needs:Command": "host.prerequisites:SetupCommand",
    "host.needs:DEBIAN_KEYRING": "host.tools:DEBIAN_KEYRING",
    "host.needs:Need": "host.prerequisites:Prerequisite",
    "inventory.content": "archives.content",
    "inventory.dpkg:DebianPackage": "inventory.dpkg:InstalledDebianPackage",
    "inventory.members:Member": "archives.members:Member",
    "inventory.members:as_text": "archives.members:as_text",
    "inventory.members:inside": "archives.members:inside",
    "inventory.model:LayerManifest": "inventory.model:InstalledManifest",
    "inventory.records:Entry": "inventory.records:FileRecord",
    "inventory.records:Layer": "inventory.records:ScannedLayer",
    "inventory.tar": "archives.tar",
    "inventory.tree:Tree": "inventory.tree:MergedTree",
    "onboard.accept:Result": "onboard.receipts:CheckEntry",
    "onboard.manifest:Check": "onboard.manifest:GpuCheck",
    "onboard.manifest:Layer": "onboard.manifest:ReleaseLayer",
    "onboard.manifest:Manifest": "onboard.manifest:ReleaseManifest",
    "onboard.manifest:Model": "onboard.manifest:ReleaseModel",
    "onboard.manifest:Taken": "onboard.manifest:OmittedDriver",
    "onboard.services:Process": "onboard.services:ServiceProcess",
    "onboard.switch": "onboard.lifecycle",
    "onboard.switch:Request": "onboard.lifecycle:InstallRequest",
    "pipeline.audit:audit_target": "pipeline.legacy:audit_target",
    "pipeline.browse": "spec.browse",
    "pipeline.cache": "build.cache",
    "pipeline.check:built_as_written": "pipeline.legacy:built_as_written",
    "pipeline.compliance:CSV_FILE": "compliance.file_names:CSV_FILE",
    "pipeline.compliance:NOTICE_FILE": "compliance.file_names:NOTICE_FILE",
    "pipeline.compliance:REVIEW_FILE": "compliance.file_names:REVIEW_FILE",
    "pipeline.compliance:SBOM_FILE": "compliance.file_names:SBOM_FILE",
    "cli.commands.compliance:review": "cli.commands.review:review",
    "pipeline.compliance:write_review": "pipeline.legacy:write_review",
    "pipeline.dossier": "compliance.documents",
    "pipeline.dossier:Dossier": "compliance.documents:ComplianceDocuments",
    "pipeline.new": "spec.starters",
    "pipeline.outgoing": "publish.candidate",
    "pipeline.outgoing:Outgoing": "publish.candidate:ReleaseCandidate",
    "pipeline.policy": "compliance.policy_files",
    "pipeline.progress": "progress",
    "pipeline.progress:print_plan": "build.plan:print_plan",
    "pipeline.targets": "inventory.targets",
    "process:Result": "process:ProcessResult",
    "publish.arrival": "publish.release_download",
    "publish.arrival:lay_out": "publish.release_download:download_release",
    "publish.card:run_lines": "spec.docker_run:run_lines",
    "publish.choice": "publish.selection",
    "publish.hub:Held": "publish.hub:HubFile",
    "publish.hub:State": "publish.hub:HubState",
    "publish.index:Checked": "publish.index:IndexedCheck",
    "publish.index:Entry": "publish.index:IndexEntry",
    "publish.index:Example": "publish.index:IndexedExample",
    "publish.index:Fit": "publish.index:BoardFit",
    "publish.index:Index": "publish.index:HubIndex",
    "publish.index:Listed": "publish.index:IndexedFile",
    "publish.remote:Delivery": "publish.remote:PublishResult",
    "publish.remote:Parcel": "publish.remote:Publication",
    "publish.remote:checked": "publish.remote:valid_repository",
    "publish.trouble": "publish.retry",
    "publish.trouble:PassingError": "publish.retry:TransientError",
    "publish.trouble:persistently": "publish.retry:with_retries",
    "release.folder:Content": "release.folder:ReleaseContent",
    "release.folder:check_signature": "release.signing:check_signature",
    "release.folder:compressed": "release.compress:compressed",
    "release.folder:manifest_of": "inventory.release_manifest:manifest_of",
    "release.folder:signature_state": "release.signing:signature_state",
    "release.for_board": "release.board_content",
    "sources.archives:decompressed": "archives.compression:decompressed",
    "sources.archives:folder_tree": "sources.folders:folder_tree",
    "sources.download:GoneError": "sources.download:MissingDownloadError",
    "sources.download:WAYS_ROUND": "sources.download:DOWNLOAD_FIX",
    "sources.lock:Pins": "sources.lock:LockedInputs",
    "sources.lockfile:L": "sources.lockfile:LockT",
    "sources.pypi:Index": "sources.pypi:PackageIndex",
    "sources.resolve:answers": "sources.resolve:satisfies",
    "sources.tree:Entry": "sources.tree:TreeEntry",
    "sources.tree:Tree": "sources.tree:FileTree",
    "sources.wanted": "sources.requirements",
    "sources.wanted:Group": "sources.requirements:RequirementGroup",
    "spec.catalog:Kind": "spec.catalog:CatalogKind",
    "spec.located": "spec.yaml_reader",
    "spec.located:Items": "spec.yaml_reader:YamlList",
    "spec.located:Table": "spec.yaml_reader:YamlTable",
    "spec.located:Text": "spec.yaml_reader:YamlText",
    "spec.located:Tree": "spec.yaml_reader:YamlNode",
    "spec.manifest:Manifest": "spec.manifest:RecipeManifest",
    "spec.model:M": "spec.model:ModelT",
    "spec.stack:Component": "spec.stack:StackComponent",
    "words": "text",
    "words:Version": "text:VersionTuple",
}


def _split(path: str) -> tuple[str, str]:
    module, _, name = path.partition(":")
    return f"cubake.{module}", name


_MODULES = {_split(old)[0]: _split(new)[0] for old, new in OLD_NAMES.items() if ":" not in old}
_NAMES: dict[str, dict[str, tuple[str, str]]] = {}
for _old, _new in OLD_NAMES.items():
    _module, _name = _split(_old)
    if _name:
        _NAMES.setdefault(_MODULES.get(_module, _module), {})[_name] = _split(_new)


class _LoaderWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        old_names = _NAMES[module.__name__]

        def look_up(name: str) -> object:
            if name == "__all__":  # For `from MODULE import *`.
                return [*(known for known in vars(module) if known[0] != "_"), *old_names]
            if name not in old_names:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            new_module, new_name = old_names[name]
            return getattr(importlib.import_module(new_module), new_name)

        vars(module)["__getattr__"] = look_up


class _AliasLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # Python hands the importer whatever is in sys.modules once the module has run.
        sys.modules[module.__name__] = importlib.import_module(_MODULES[module.__name__])


class OldNameFinder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in _MODULES:
            return ModuleSpec(name, _AliasLoader(name, __file__))
        if name in _NAMES and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _LoaderWithOldNames(name, spec.origin)
            return spec
        return None
