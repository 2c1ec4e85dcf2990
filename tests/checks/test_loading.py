import subprocess
import uuid

import pytest

from cubake import engine
from cubake.errors import FailedError
from cubake.layers import ensure_loaded

pytestmark = pytest.mark.docker


@pytest.mark.parametrize("is_gone", [False, True], ids=["changed", "gone"])
def test_a_layer_that_was_damaged_in_the_store_is_not_loaded(tiny, project, store, is_gone):
    project.write("app/says", text := uuid.uuid4().hex)
    built = tiny.build()
    subprocess.run(["docker", "rmi", tiny.tag], check=True, capture_output=True, timeout=60)
    [layer] = (store.blob(layer.sha256) for layer in built.layers if layer.recipe == "app")
    content = layer.read_bytes()
    layer.unlink()
    if not is_gone:
        layer.write_bytes(content.replace(text.encode(), text[::-1].encode()))
    client = engine.connect()
    with pytest.raises(FailedError, match="damaged or missing"):
        ensure_loaded(client, built, store)
    assert (layer.exists(), engine.inspect_image(client, tiny.tag)) == (False, None)
    client.close()
