import tarfile

import pytest
from support import compliance, packing
from support.releases import Maker

from cubake.image.exports import read_built
from cubake.image.identity import find_build
from cubake.image.notice import notice_layer
from cubake.layers.assembly import assemble
from cubake.layers.kinds import load_stack
from cubake.layers.record import BuiltLayer
from cubake.review.documents import ComplianceDocuments
from cubake.sbom.licenses import texts
from cubake.store import Store, write_whole
from cubake.workspace import Workspace

debian, own_folder = compliance.debian, compliance.own_folder


@pytest.fixture
def image(project, store, debian):
    """An image of a base and the user's own files, with its notice on top."""
    project.write(
        "images/mine/image.yaml", "board: thor\nlayers: []\ncopy: [{from: app, to: /app}]"
    )
    project.write("app/main.py", "")

    def build(app, store=store):
        stack, layers = load_stack(project.catalog, "mine"), []
        for recipe, files in (("debian", debian), ("mine-files", app)):
            content = packing.tar(files)
            write_whole(store.blob(packing.sha256(content)), content)
            layers.append(BuiltLayer(recipe=recipe, sha256=packing.sha256(content), size=1))
        notice = notice_layer(assemble(stack, layers), stack, Workspace(project.catalog, store))
        with tarfile.open(store.blob(notice.sha256)) as archive:
            text = archive.extractfile("opt/cubake/NOTICE.md").read().decode()
        return assemble(stack, [*layers, notice]), text

    return build


def test_it_is_reproducible_and_not_quoted_by_later_notices(image, project, store, tmp_path):
    built, text = image({"app/main.py": "1"})
    assert ("The text of the GPL." in text, "- sha256: " in text) == (True, False)
    assert image({"app/main.py": "1"}, Store.at(tmp_path / "other"))[0].digest == built.digest
    later = ComplianceDocuments(
        read_built(built, store), Workspace(project.catalog, store)
    ).notice()
    assert later.replace(f"- sha256: {built.digest}\n", "") == text


def test_an_edit_of_the_app_makes_it_again_only_if_it_matters(image, project, monkeypatch):
    made, notice = [], ComplianceDocuments.notice
    monkeypatch.setattr(ComplianceDocuments, "notice", lambda self: made.append(1) or notice(self))
    assert (image({"app/main.py": "1"})[1] == image({"app/main.py": "2"})[1], made) == (True, [1])
    assert "Theirs." in image({"app/main.py": "2", "app/lib/LICENSE": "Theirs."})[1]
    project.write("cubake.yaml", "company: {name: Acme, address: Cork}")
    assert "Write to Acme, Cork." in image({"app/main.py": "2"})[1]
    project.write("templates/NOTICE.md.j2", "Our own words.")
    assert image({"app/main.py": "2"})[1] == "Our own words."


def test_another_company_outdates_an_image(project, store):
    maker = Maker(project, store)
    maker.image |= {"outputs": ["image"], "services": {}}
    maker.build()
    project.write("cubake.yaml", "company: {name: Acme, address: Cork}")
    [change] = find_build(Workspace(project.catalog, store), "mine").changes
    assert "company" in change


def test_a_licence_text_is_matched_once_for_each_store(image, monkeypatch):
    matched, reading_of = [], texts._reading_of
    monkeypatch.setattr(texts, "_reading_of", lambda text: matched.append(text) or reading_of(text))
    first = packing.distribution("first", "1", {"first-1.dist-info/LICENSE": "Terms of first."})
    second = packing.distribution("second", "1", {"second-1.dist-info/LICENSE": "Terms of second."})
    for files in (first, first | second):
        monkeypatch.setattr(texts, "_readings", {})  # As in a new process.
        matched.clear()
        notice = image(files)[1]
    assert matched == ["Terms of second."]
    assert "Terms of first." in notice


def test_all_files_that_word_it_count(image, project, monkeypatch):
    made, notice = [], ComplianceDocuments.notice
    monkeypatch.setattr(ComplianceDocuments, "notice", lambda self: made.append(1) or notice(self))
    image({})
    project.write("templates/index.html", "A page of the app.")
    image({})
    assert made == [1]
    software = "software: [{name: ours, license: MIT, source: 'https://example.com'}]"
    project.write("licenses/software/ours.yml", software)
    image({})
    assert made == [1, 1]
    project.write("templates/NOTICE.md.j2", "{% include 'legal/head.md' %}")
    for words in ("Our words.", "Our new words."):
        project.write("templates/legal/head.md", words)
        assert image({})[1] == words


def test_a_projects_copy_of_a_shipped_image_is_not_supplied_by_cubake(project, store, debian):
    content = packing.tar(debian)
    write_whole(store.blob(packing.sha256(content)), content)
    layers = [BuiltLayer(recipe="debian", sha256=packing.sha256(content), size=1)]

    def notice():
        stack = load_stack(project.catalog, "thor")
        layer = notice_layer(assemble(stack, layers), stack, Workspace(project.catalog, store))
        return store.blob(layer.sha256).read_bytes()

    assert b"Supplier: The cubake project" in notice()
    project.write("images/thor/image.yaml", project.catalog.file("image", "thor").read_text())
    assert b"Supplier: The cubake project" not in notice()
