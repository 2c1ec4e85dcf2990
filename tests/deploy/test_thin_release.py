"""`deploy` of a thin release, from a machine that does not have its layers."""

import hashlib
import shutil


def test_the_left_out_layer_is_made_again_before_the_board_is_asked(
    maker, project, server, store, board, deploy
):
    download = f"{{url: '{server.url}/table', sha256: {hashlib.sha256(b'1 2 3').hexdigest()}}}"
    server.files["/table"] = b"1 2 3"
    project.recipe("large", f"sources: [{download}]")
    flag = f"--release={maker.release(thin=True)}"
    shutil.rmtree(store.root)
    server.faults["/table"] = [404]
    assert ("does not have table" in deploy(flag, code=3).err, board.relay.carried) == (True, 0)
    assert deploy(flag).sent == ["server", "large"]
    assert (board.home / "current/table").read_bytes() == b"1 2 3"
