import re
from datetime import date
from pathlib import Path

import pytest
from support import packing
from support.compilers import install_toolkit

from cubake.errors import InputError
from cubake.spec.catalog import Catalog, shipped_root
from cubake.spec.image import Waiver
from cubake.spec.policies.license_policy import Destination, load_policy

CUDART = "libcudart.so.13"


def by_rule(findings):
    """Rule to the names of its files."""
    names = {}
    for finding in findings:
        paths = (finding.path, *finding.other_paths)
        names.setdefault(finding.rule, set()).update(path.rpartition("/")[2] for path in paths)
    return {rule.removeprefix("license-"): found for rule, found in names.items()}


def waiver(**changes):
    fields = {
        "rule": "license-unlisted-file",
        "path": "*/libnvJitLink*",
        "reason": "NVIDIA agreed.",
    }
    return Waiver(**fields | {"expires": date.max, "decided_by": "The legal team"} | changes)


def test_listed_files_with_an_application_pass(dossier, nvidia_wheel, application):
    files = nvidia_wheel(CUDART) | nvidia_wheel("libcudnn_ops.so.9", name="dnn", text="cudnn")
    verdict = dossier(files | application()).verdict()
    assert verdict.findings == ()
    assert {one.listed_as: one.grant.clause for one in verdict.nvidia_files} == {
        "libcudart.so": "2.6 (Attachment A)",
        "libcudnn_ops.so": "Supplement 2",
    }


@pytest.mark.parametrize(
    ("text", "expected"), [("2018", {"unlisted-file": {"libnvJitLink.so.13"}}), ("2026", {})]
)
def test_the_text_decides_and_not_the_name(dossier, nvidia_wheel, application, text, expected):
    files = nvidia_wheel(CUDART, "libnvJitLink.so.13", text=text) | application()
    assert by_rule(dossier(files).verdict().prohibitions) == expected


def test_headers_are_judged_one_by_one(dossier, nvidia_wheel, application):
    headers = ["cuda.h", "cuda_runtime.h", "crt/host_defines.h", "other/host_defines.h"]
    more = {f"nvidia/include/{name}": "//" for name in headers} | {"nvidia/__init__.py": ""}
    [finding] = (
        dossier(nvidia_wheel(CUDART, text="2026", more=more) | application()).verdict().findings
    )
    assert {finding.path, *finding.other_paths} == {
        "site/nvidia/include/cuda_runtime.h",
        "site/nvidia/include/other/host_defines.h",
    }


@pytest.mark.parametrize("text", ["NVIDIA's next licence.", None])
def test_an_unknown_or_missing_text(dossier, nvidia_wheel, application, text):
    verdict = dossier(nvidia_wheel(CUDART, text=text) | application()).verdict()
    assert by_rule(verdict.prohibitions) == {"unknown-text": {CUDART}}


def test_one_more_byte_makes_a_text_unknown(dossier, nvidia_wheel, application, eula):
    text = eula["2018"] + " "
    [finding] = dossier(nvidia_wheel(CUDART, text=text) | application()).verdict().findings
    assert packing.sha256(text.encode()) in finding.message


def test_a_file_changed_in_a_later_layer(dossier, nvidia_wheel, application, make):
    patched = {f"site/nvidia/lib/{CUDART}": make.library(CUDART, "-Wl,-rpath,/x")}
    verdict = dossier(nvidia_wheel(CUDART) | application(), patched).verdict()
    assert by_rule(verdict.prohibitions) == {"changed-file": {CUDART}}


@pytest.mark.parametrize("deleted", ["site/nvidia/.wh.bin", ".wh.site"])
def test_a_file_deleted_later_still_counts(dossier, nvidia_wheel, application, make, deleted):
    wheel = nvidia_wheel(CUDART, more={"nvidia/bin/nvcc": make.program()})
    [finding] = dossier(wheel, {deleted: ""} | application()).verdict().prohibitions
    assert (finding.rule, finding.path) == ("license-unlisted-file", "site/nvidia/bin/nvcc")
    assert "earlier layer" in finding.message


def test_a_library_grafted_into_another_wheel(dossier, make, eula):
    grafted = "libcudart-0123abcd.so.13"
    library = make.library(grafted)
    content = {f"p.libs/{grafted}": library, "p/a.so": make.library("", library)}
    files = packing.distribution("p", "1", content | {"p/LICENSE": eula["2018"]})
    assert by_rule(dossier(files).verdict().prohibitions) == {"changed-file": {grafted}}


def test_another_suppliers_record_can_only_show_a_change(dossier, make, eula):
    library = make.library(CUDART)
    content = {f"p/{CUDART}": library, "p/a.so": make.library("", library)}
    files = packing.distribution("p", "1", content | {"p/LICENSE": eula["2018"]})
    assert by_rule(dossier(files).verdict().questions)["unverified-file"] == {CUDART}
    files[f"p/{CUDART}"] = make.library(CUDART, "-s")
    assert by_rule(dossier(files).verdict().prohibitions) == {"changed-file": {CUDART}}


def test_a_wheel_that_only_carries_a_library_is_no_application(dossier, make, eula):
    content = {f"p/{CUDART}": make.library(CUDART), "p/__init__.py": "#", "p/LICENSE": eula["2018"]}
    verdict = dossier(packing.distribution("p", "1", content)).verdict()
    assert by_rule(verdict.prohibitions) == {"no-application": {CUDART}}


def test_a_probe_with_its_own_runtime_is_no_application(dossier, nvidia_wheel, make, debian):
    probe = make.program(source='const char *name = "/cudart.shm.1"; int main(void) {}')
    layer = packing.recipe_layer({"bin/probe": probe})
    assert by_rule(dossier(debian, nvidia_wheel(CUDART), layer).verdict().prohibitions) == {
        "no-application": {CUDART}
    }
    alone = dossier(layer).verdict()
    assert (alone.prohibitions, by_rule(alone.questions)["unknown-text"]) == ((), {"probe"})


def test_an_application_that_a_later_layer_deletes_is_none(dossier, nvidia_wheel, application):
    verdict = dossier(nvidia_wheel(CUDART) | application(), {"site/.wh.app": ""}).verdict()
    assert by_rule(verdict.prohibitions) == {"no-application": {CUDART}}


@pytest.mark.parametrize("license", ["BSD-3-Clause", "BSD"])
def test_nvidias_open_source_is_not_under_the_policy(dossier, license):
    metadata = f"Author: NVIDIA Corporation\nLicense: {license}\n"
    files = packing.distribution("nvidia-ml-py", "1", {"nvml.py": "#"}, metadata=metadata)
    assert dossier(files).verdict().prohibitions == ()


@pytest.mark.parametrize(
    ("to", "allowed"),
    [
        ("oci:team/image", True),
        ("oci:index.docker.io/team/image", True),
        ("oci:nvcr.io/team/image", True),
        ("oci:ghcr.io/team/image", False),
        ("oci:localhost:5000/docker.io", False),
        ("hf:team/name", False),
        ("modelscope:team/name", False),
        (None, False),
    ],
)
def test_driver_libraries_under_the_2018_text(dossier, nvidia_wheel, application, to, allowed):
    files = nvidia_wheel("libcuda.so.1") | application("libcuda.so.1")
    [finding] = dossier(files).verdict(to and Destination.parse(to)).findings
    assert (finding.rule, finding.severity) == (
        "license-destination",
        "warning" if allowed else "error",
    )


@pytest.mark.parametrize("with_text", [False, True])
def test_a_hand_made_toolkit_tar(dossier, make, eula, with_text):
    toolkit = install_toolkit("13.2")
    real = ["bin/nvcc", f"lib/{CUDART}", "include/cuda_runtime.h", "include/cuda_runtime_api.h"]
    driver = ["libcuda.so.1", "libnvidia-nvvm.so.4", "libcudadebugger.so.1"]
    files = {f"cuda/{path}": toolkit / path for path in real}
    files["cuda/bin/renamed"] = toolkit / "bin/ptxas"
    files |= {f"cuda/compat/{name}": make.library(name) for name in driver}
    files |= {"cuda/EULA.txt": eula["2026"]} if with_text else {}
    found = by_rule(dossier(files).verdict().prohibitions)
    assert found["unlisted-file"] == {"nvcc", "renamed", "cuda_runtime.h", *driver[1:]}
    assert CUDART in found["no-application"]
    assert ("unknown-text" in found) != with_text


def test_files_without_a_hash_from_nvidia_are_a_question(dossier, make, eula):
    files = {
        "EULA.txt": eula["2026"],
        CUDART: make.library(CUDART),
        "libcuda.so.1": make.library(
            "libcuda.so.1", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib"
        ),
        "app": make.program(make.library(CUDART)),
    }
    verdict = dossier(files).verdict()
    assert verdict.prohibitions == ()
    assert {one.path: one.message[:12] for one in verdict.questions} == {
        CUDART: "No sha256 fr",
        "libcuda.so.1": "It has an RP",
        "app": "No package, ",
    }


@pytest.mark.parametrize("board", ["drive-thor", "gb10", None])
@pytest.mark.parametrize("text", ["2018", "2026"])
def test_the_notice_has_the_clauses_that_limit_a_customer_on_every_board(
    dossier, nvidia_wheel, application, board, text
):
    notice = dossier(nvidia_wheel(CUDART, text=text) | application(), board=board).notice()
    clauses = re.findall(r"^- .*, (\S+)\)$", notice.partition("## Components")[0], re.M)
    assert set(clauses) == {"1.2(6)", "1.2(5)", "2.1"}


def test_an_obligation_may_be_for_some_boards(dossier, nvidia_wheel, tmp_path):
    duty = "obligations: [{clause: '7', text: No cars., boards: [drive-*]}]"
    own_terms(tmp_path, packing.sha256(b"A contract."), duty)
    for board, expected in (("drive-thor", True), ("thor", False)):
        notice = dossier(nvidia_wheel(text="A contract."), board=board).notice()
        assert ("No cars." in notice) == expected


def text_in_wheel(name):
    return (Path(__file__).parent / "texts" / f"{name}.txt").read_bytes()


@pytest.mark.parametrize(
    ("text", "soname", "license"),
    [
        ("nccl", "libnccl.so.2", "BSD-3-Clause"),
        ("nvtx", "libnvtx3interop.so.1", "Apache-2.0 WITH LLVM-exception"),
        ("cudnn-2020", "libcudnn_ops.so.9", "NVIDIA cuDNN licence (2020-01-28)"),
        ("cusparselt", "libcusparseLt.so.0", "NVIDIA cuSPARSELt licence (2020-10-12)"),
    ],
)
def test_torchs_wheels_by_the_text_inside(
    dossier, nvidia_wheel, application, text, soname, license
):
    documents = dossier(nvidia_wheel(soname, text=text_in_wheel(text)) | application(soname))
    assert documents.verdict().findings == ()
    assert {part.name: part.licenses for part in documents.bill.components} == {
        "app": ("MIT",),
        "nvidia-demo": (license,),
    }


def test_an_open_text_beside_the_eula_does_not_replace_it(dossier, nvidia_wheel, application):
    more = {"nvidia/LICENSE": text_in_wheel("nccl")}
    files = nvidia_wheel(CUDART, "libcusolverMg.so.12", more=more) | application()
    assert by_rule(dossier(files).verdict().prohibitions) == {
        "unlisted-file": {"libcusolverMg.so.12"}
    }


@pytest.mark.parametrize(
    ("name", "soname"),
    [("nvidia-cufile", "libcufile.so.0"), ("nvidia-nvshmem-cu13", "libnvshmem_host.so.3")],
)
def test_a_text_that_is_silent_on_its_package(dossier, nvidia_wheel, application, name, soname):
    verdict = dossier(nvidia_wheel(soname, name=name) | application(soname)).verdict()
    assert (verdict.prohibitions, by_rule(verdict.questions)) == ((), {"unlisted-file": {soname}})


def test_a_jit_that_carries_nvidias_files(dossier, make):
    cupti = make.library("libcupti.so.13")
    content = {
        "jit/LICENSE": "Copyright NVIDIA and others. Do as you like; no agreement is needed.",
        "jit/core.so": make.library("", cupti),
        "jit/libcupti.so.13": cupti,
        "jit/libcheckpoint.so": make.library("libcheckpoint.so"),
        "jit/libnvpl_blas_core.so.0": make.library("libnvpl_blas_core.so.0"),
        "jit/ptxas": make.program(),
    }
    documents = dossier(packing.distribution("jit", "1", content, metadata="License: MIT\n"))
    verdict = documents.verdict()
    assert by_rule(verdict.prohibitions) == {"unlisted-file": {"ptxas", "libcheckpoint.so"}}
    assert {"libcupti.so.13", "libnvpl_blas_core.so.0"} < by_rule(verdict.questions)["unknown-text"]
    head = documents.notice().partition("## Components")[0]
    assert ("internal use only" in head, re.findall("- jit/(.*)", head)) == (True, ["ptxas"])


@pytest.fixture
def unlisted(dossier, nvidia_wheel, application):
    return dossier(nvidia_wheel(CUDART, "libnvJitLink.so.13") | application())


def test_a_waiver_records_who_and_why(unlisted):
    verdict = unlisted.verdict(waivers=[waiver(), waiver(rule="gpu-code", decided_by=None)])
    assert verdict.prohibitions == ()
    page = unlisted.review(verdict, None)
    assert all(words in page for words in ("The legal team", "NVIDIA agreed.", "after waivers"))


@pytest.mark.parametrize(
    "changes",
    [{"expires": date(2020, 1, 1)}, {"path": "*/other"}, {"rule": "license-changed-file"}],
)
def test_a_waiver_that_does_not_apply(unlisted, changes):
    assert len(unlisted.verdict(waivers=[waiver(**changes)]).prohibitions) == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"decided_by": None}, "decided_by"), ({"rule": "license-unlisted"}, "license-unlisted-file")],
)
def test_a_bad_waiver(unlisted, changes, words):
    with pytest.raises(InputError, match=words):
        unlisted.verdict(waivers=[waiver(**changes)])


def test_we_ship_no_waiver():
    catalog = Catalog(shipped_root())
    waivers = [one for name in catalog.files("image") for one in catalog.image(name).waivers]
    assert [one for one in waivers if one.rule.startswith("license-")] == []


def own_terms(root, sha256, more=""):
    text = (
        f"format: 1\ntitle: Our contract\nfamily: cuda\ntexts: [{{sha256: {sha256}, seen_in: x}}]\n"
        f"grants: [{{clause: '4', files: [nvcc]}}]\nunlisted: '5'\nunmodified: '6'\n{more}"
    )
    packing.folder(root, {"licenses/terms/contract.yaml": text})


def test_a_user_adds_terms_as_data(dossier, nvidia_wheel, make, tmp_path):
    own_terms(tmp_path, packing.sha256(b"A contract."))
    files = nvidia_wheel(text="A contract.", more={"bin/nvcc": make.program()})
    verdict = dossier(files).verdict()
    assert (verdict.findings, verdict.nvidia_files[0].grant.clause) == ((), "4")


def test_bad_terms_name_their_place(tmp_path, eula):
    own_terms(tmp_path, packing.sha256(b""), "aplication: '1'\n")
    with pytest.raises(InputError, match=r"contract.yaml:8: .*\nDid you mean 'application'"):
        load_policy(Catalog(tmp_path))
    own_terms(tmp_path, packing.sha256(eula["2018"].encode()))
    with pytest.raises(InputError, match="also has terms in"):
        load_policy(Catalog(tmp_path))


@pytest.mark.parametrize("key", ["2018", "2026"])
def test_each_granted_name_stands_in_attachment_a(tmp_path, eula, key):
    terms = load_policy(Catalog(tmp_path)).terms_of(packing.sha256(eula[key].encode()))
    attachment = eula[key].partition("2.6. Attachment A")[2].partition("2.7. Attachment B")[0]
    words = set(attachment.replace(",", " ").split())
    granted = {name for grant in terms.grants for name in grant.files}
    assert {name for name in granted if "[" not in name} <= words
    for_linux = {word for word in words if word.endswith((".so", ".a", ".h", ".hpp", ".bc"))}
    assert {name for name in for_linux if not terms.grant_for(name)} == set()
