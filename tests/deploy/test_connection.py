"""What `deploy` says when it cannot log in, or cannot start its side on the board."""

import sys

import pytest

from cubake.deploy.ssh import SshHost


def test_each_reason_for_not_getting_in_is_said_in_words(released, board, deploy):
    def said(*words):
        return deploy(released.plain, *words, code=3).table[0]

    assert "sudo does not let" in said("--sudo")
    (board.bin / "python3").unlink()
    assert "no Python 3.10 or newer" in said()
    older = "import sys; sys.version_info = (3, 8, 10); exec(sys.argv[1])"
    board.script("python3", f'exec "{sys.executable}" -c "{older}" "$2"')
    assert "python3 is 3.8" in said()
    board.configure(key="stranger")
    assert "It refused the login" in said()
    board.known_hosts.write_text(f"board {(board.keys / 'stranger.pub').read_text()}")
    assert "not the one that ssh has on record" in said()
    board.known_hosts.write_text("")
    assert "host key is not known" in said()
    assert (board.relay.connections, board.home.exists()) == (6, False)


def test_host_keys_are_checked_even_if_the_config_turns_that_off(released, board, deploy):
    board.known_hosts.write_text("")
    for lines in (
        ["StrictHostKeyChecking no"],
        ["StrictHostKeyChecking accept-new", "UserKnownHostsFile /dev/null"],
        ["NoHostAuthenticationForLocalhost yes", "Host *"],
    ):
        board.configure(*lines)
        if "Host *" in lines:  # ssh takes no host with an alias for localhost.
            board.config.write_text(board.config.read_text().replace("HostKeyAlias board\n", ""))
        assert "host key is not known" in deploy(released.plain, code=3).table[0]
    board.configure("StrictHostKeyChecking accept-new", "RemoteCommand tmux", "RequestTTY force")
    deploy(released.plain)
    assert "ssh-ed25519" in board.known_hosts.read_text()


@pytest.mark.parametrize(
    "address",
    [
        "board",
        "ssh://",
        "ssh://-V",
        "ssh://-V@board",
        "ssh://board;true",
        "ssh://$(true)",
        "ssh://`true`@board",
        "ssh://board\n",
        "ssh://board:0",
        "ssh://board:65536",
        "ssh://board/data",
        "ssh://me:secret@board",
    ],
)
def test_an_address_that_is_not_plain_is_bad_input(cubake, project, address):
    result = cubake("deploy", "no-such-image", "--to", address)
    assert (result.code, "is not the address of a host" in result.err) == (2, True)
    assert "secret" not in result.err


@pytest.mark.parametrize(
    ("address", "login"),
    [
        ("ssh://My_Thor/", ["My_Thor"]),
        ("ssh://me@corp@10.0.0.2:2222", ["-l", "me@corp", "-p", "2222", "10.0.0.2"]),
        ("ssh://[fe80::1%eth0]:22", ["-p", "22", "fe80::1%eth0"]),
    ],
)
def test_an_address_becomes_arguments_of_ssh(address, login):
    assert SshHost.parse(address).login(None) == login


@pytest.mark.slow
def test_what_cannot_be_deployed_is_refused_before_connecting(maker, board, deploy, project):
    assert "has not been built" in deploy(code=2).err
    maker.build()
    assert "has no image to deploy" in deploy("--as", "image", code=2).err
    project.write("recipes/server/share/version", "edited")
    assert "The project has changed" in deploy(code=2).err
    assert board.relay.connections == 0
