"""From an image.yaml's `container`, through the image's label, to flags and a Compose file."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from cubake.errors import InputError
from cubake.layers import load_stack
from cubake.layers.assembly import assemble
from cubake.onboard.containers.flags import mount_fields, published_ports, read_flags, values_of
from cubake.spec.compose import compose_text
from cubake.spec.docker_run import NEEDS_LABEL, ContainerNeeds, run_lines
from cubake.spec.launch import Launch, OwnersChoices

ROBOT = {
    "command": ["drive"],
    "ports": [80],
    "volumes": {"maps": "/my maps/"},
    "devices": ["/dev/video0"],
    "shm_size": "2g",
    "network": "host",
}
ROBOTS_FLAGS = "--shm-size 2g --device /dev/video0 --network host -v 'cubake_bot--maps:/my maps'"


def stack_of(project, name="bot", **keys):
    project.write(f"images/{name}/image.yaml", json.dumps({"board": "thor"} | keys))
    return load_stack(project.catalog, name)


def launch_of(stack, *docker, reference=None, **settings):
    config = json.loads(assemble(stack, ()).config)["config"] | settings
    flags = [word for text in docker for word in shlex.split(text)]
    return Launch.of(reference or f"cubake/{stack.image.name}", config, OwnersChoices(flags=flags))


@pytest.mark.parametrize(("listen", "no_ports"), [("127.0.0.1", False), (None, True)])
def test_a_limit_on_ports_is_not_ignored_on_the_hosts_network(project, listen, no_ports):
    def flags(*docker):
        choices = OwnersChoices.read(
            (), listen=listen, no_ports=no_ports, models=None, docker=docker
        )
        return replace(launch_of(stack_of(project, container=ROBOT)), choices=choices).flags([])

    with pytest.raises(InputError, match="close nothing"):
        flags()
    assert ("127.0.0.1:80:80" in flags("--network bridge")) != no_ports


def test_the_printed_line_and_the_container_obey_the_keys(project):
    stack = stack_of(project, container=ROBOT)
    assert run_lines("bot", [], stack.examples) == [f"docker run --rm {ROBOTS_FLAGS} bot"]
    assert shlex.join(launch_of(stack).flags([])) == ROBOTS_FLAGS
    own = "--network bridge --device=/dev/video2:/dev/video0 '-v/srv:/my maps'"
    assert launch_of(stack, own).flags([]) == shlex.split(f"--shm-size 2g -p 127.0.0.1:80:80 {own}")


def test_an_image_adds_to_the_volumes_and_devices_of_the_one_that_it_extends(project):
    stack_of(project, container=ROBOT)
    more = {"volumes": {"logs": "/logs"}, "devices": ["/dev/ttyACM0"], "network": "bridge"}
    needs = stack_of(project, "child", extends="bot", container=more).needs
    assert (list(needs.volumes), needs.network) == (["maps", "logs"], "bridge")
    assert needs.devices == ("/dev/video0", "/dev/ttyACM0")


def test_only_the_owner_grants_a_device_or_the_network(project):
    stack = stack_of(project, container=ROBOT)
    launch_of(stack).require_granted(project.catalog)
    with pytest.raises(InputError, match="/dev/video0") as refusal:
        launch_of(stack, reference="example.org/bot").require_granted(project.catalog)
    word = refusal.value.fix.split('"')[1]
    launch_of(stack, word, reference="example.org/bot").require_granted(project.catalog)
    # A pulled image may take the name of one of the project's.
    stack_of(project, container={"devices": ["/dev/video0"]})
    assert launch_of(stack).ungranted(project.catalog) == ["--network", "host"]


@pytest.mark.parametrize(
    "label",
    [
        {"volumes": {"/": "/host"}},
        {"volumes": {"data": "/data:/more"}},
        {"state": ["../../../root"]},
        {"devices": ["/dev/../etc"]},
        {"network": "container:other"},
        {"shm_size": "1g --privileged"},
        {"format": 2},
    ],
)
def test_a_label_that_no_image_yaml_could_give_is_refused(label):
    with pytest.raises(InputError, match="cannot be read"):
        ContainerNeeds.in_labels({NEEDS_LABEL: json.dumps(label)}, "theirs")


def test_an_examples_flags_give_the_container_nothing_of_the_machine(project):
    flags = ["--privileged", "-v", "/:/host", "--device", "/dev/sda", "-p", "0.0.0.0:81:81"]
    project.recipe("app", f"example: {json.dumps({'docker_flags': flags, 'command': ['a']})}")
    launch = launch_of(stack_of(project, layers=["app"]))
    assert launch.flags([]) == ["--shm-size", "1g", "-p", "127.0.0.1:81:81"]


@pytest.mark.parametrize(
    ("container", "cause"),
    [
        ("volumes: [/data]", "named volumes"),
        ("volumes: {/srv/data: /data}", "--docker"),
        ("volumes: {data: data}", "such as /data"),
        ("volumes: {data: /a/..}", "such as /data"),
        ("volumes: {a: /data, b: /data/}", "another folder"),
        ("devices: [video0]", "/dev/video0"),
        ("shm_size: 8", "512m"),
        ("network: robots", "host"),
    ],
)
def test_bad_keys(project, container, cause):
    project.write("images/bot/image.yaml", f"board: thor\ncontainer:\n  {container}")
    with pytest.raises(InputError, match=cause) as refusal:
        load_stack(project.catalog, "bot")
    assert refusal.value.where.endswith("image.yaml:3")


def test_downloaded_models_get_a_volume_unless_that_would_hide_others(project):
    def has_volume(*docker, settings=(), **keys):
        stack = stack_of(project, extends="thor-torch", **keys)
        flags = launch_of(stack, *docker, **dict(settings)).flags([])
        volume = "cubake_bot-models:/opt/cubake/var/models" in flags
        assert volume == ("XDG_CACHE_HOME=/opt/cubake/var/models" in flags)
        return volume

    assert has_volume()
    assert not has_volume("-v /home/me/.cache/huggingface:/root/.cache/huggingface")
    assert not has_volume(settings={"Env": ["XDG_CACHE_HOME=/cache"]})
    assert not has_volume(run=[{"name": "get", "command": ["get"], "network": True}])
    project.write("weights", "")
    assert not has_volume(copy=[{"from": "weights", "to": "/root/.cache/torch/"}])


def test_each_volume_has_a_name_that_no_other_image_can_take(project):
    def volumes(name, **keys):
        launch = launch_of(stack_of(project, name, container=keys), Volumes={"/var/db": {}})
        return values_of(launch.flags([]), "--volume")

    assert volumes("my-app", volumes={"data": "/d"}) == [
        "cubake_my-app--base--var_db:/var/db",
        "cubake_my-app--data:/d",
    ]
    assert volumes("my", volumes={"app-data": "/var/db"}) == ["cubake_my--app-data:/var/db"]
    greedy = ContainerNeeds(state=("app",)).volume_flags("cubake/my", "-data")
    assert "cubake_my-app--data" not in greedy[1]


@pytest.mark.parametrize(("state", "user"), [("vllm-kernels", ""), ("vllm", "kernels")])
def test_an_images_state_or_user_cannot_spell_the_volume_of_a_longer_name(state, user):
    def volume(image, state, user):
        return ContainerNeeds(state=(state,)).volume_flags(image, user)[1].partition(":")[0]

    assert volume("cubake/gb10", state, user) != volume("cubake/gb10-vllm", "kernels", "")


def test_flags_are_read_in_each_of_dockers_spellings():
    words = shlex.split("-it -p80:81 -p [::1]:82:83/udp --publish=1.2.3.4:84:85 -p 86 --cpus -1 x")
    assert list(map(str, published_ports(words))) == ["0.0.0.0:80", "[::1]:82/udp", "1.2.3.4:84"]
    assert [word for flag in read_flags(words) for word in flag.words] == words
    assert values_of(words, "") == ["x"]
    assert mount_fields('type=bind,"src=/a,b",ro') == {
        "type": "bind",
        "source": "/a,b",
        "readonly": "",
    }


@given(st.text(st.characters(exclude_categories=["Cs"]), max_size=20))
def test_any_word_stays_text_in_the_compose_file(word):
    settings = {"Labels": {"io.cubake.image": "a"}}
    choices = OwnersChoices(command=["echo", word], flags=[f"--env=A={word}"])
    service = yaml.safe_load(compose_text(Launch.of("a", settings, choices), []))["services"]["a"]
    assert service["command"][1] == service["environment"]["A"] == word.replace("$", "$$")


def test_compose_gets_each_boards_gpu_and_refuses_a_flag_that_it_would_lose():
    def service(*flags):
        choices = OwnersChoices(models=Path("/a,b: c"))
        launch = Launch.of("a", {"Labels": {"io.cubake.image": "a"}}, choices)
        return yaml.safe_load(compose_text(launch, flags))["services"]["a"]

    assert service("--runtime", "nvidia")["runtime"] == "nvidia"
    [gpu] = service("--gpus", "all")["deploy"]["resources"]["reservations"]["devices"]
    assert gpu == {"driver": "nvidia", "count": "all", "capabilities": ["gpu"]}
    assert [(one["source"], one["target"]) for one in service()["volumes"]] == [
        ("/a,b: c", "/models")
    ]
    with pytest.raises(InputError, match="--pids-limit 5"):
        service("--pids-limit", "5")


@pytest.mark.parametrize("labels", [None, {}, {"io.cubake.image": "a--previous"}])
def test_compose_refuses_an_image_that_has_no_name_of_cubakes(labels):
    with pytest.raises(InputError, match="not built by cubake"):
        compose_text(Launch.of("theirs", {"Labels": labels}, OwnersChoices()), [])
