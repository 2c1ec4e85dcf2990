"""Works out the commands of an image's services, and refuses those that could not run."""

from graphlib import CycleError, TopologicalSorter

from cubake.errors import InputError, suggest
from cubake.onboard.manifest import Service
from cubake.spec.image import ServiceChoice
from cubake.spec.layer import StackComponent
from cubake.spec.recipe import Serve
from cubake.spec.stack import Stack
from cubake.terminal import warn


def services_of(stack: Stack) -> dict[str, Service]:
    """Give the image's services, in the order in which they start."""
    chosen, where = stack.image.services, f"images/{stack.image.name}/image.yaml"
    if chosen and "bundle" not in stack.image.outputs:
        raise InputError("Services need a bundle.", where=where, fix="Add `bundle` to `outputs`.")
    for name, service in chosen.items():
        for earlier in set(service.after) - set(chosen):
            raise InputError(
                f"{name} starts after '{earlier}', which is not a service of this image.",
                where=where,
                fix=suggest(earlier, chosen),
            )
        if sum(other.port == service.port for other in chosen.values()) > 1:
            raise InputError(
                f"Two services have port {service.port}.",
                where=where,
                fix="Give each service its own port.",
            )
    waits_for = {name: service.after for name, service in chosen.items()}
    try:
        order = list(TopologicalSorter(waits_for).static_order())
    except CycleError as error:
        raise InputError(
            f"Services wait for each other: {' -> '.join(error.args[1])}.",
            where=where,
            fix="Remove one of these services from an `after` list.",
        ) from None
    return {name: _service(stack, chosen[name], f"{where}, service {name}") for name in order}


def _service(stack: Stack, choice: ServiceChoice, where: str) -> Service:
    layer, serve = _server(stack, choice, where)
    files = {"model": choice.model, "draft_model": choice.draft_model, "mmproj": choice.mmproj}
    files = {key: file for key, file in files.items() if file}
    for key, file in files.items():
        if key not in serve.with_:
            raise InputError(
                f"The service's recipe takes no {key}.", where=where, fix="Remove the key."
            )
        if file not in stack.image.models:
            raise InputError(
                f"{file} is not under `models`.", where=where, fix="List it there, with its source."
            )
    if not (choice.allow_cpu or serve.gpu_test) and serve.on_gpu is None:
        if not _may_use_gpu(stack, layer):
            raise InputError(
                "The service's recipe is built without the GPU.",
                where=where,
                fix="Build it with the GPU, or set `allow_cpu: true` on the service.",
            )
        warn(
            f"{where}: Nothing keeps the service from falling back to the CPU. Give the recipe "
            f"{layer.name} `serve.on_gpu` or `serve.gpu_test`."
        )
    settings = {"{host}": str(choice.host), "{port}": str(choice.port)}
    words = [*serve.command, *(word for key in files for word in serve.with_[key])]
    if not choice.allow_cpu:
        words = [*_after_test(serve.gpu_test), *words, *(serve.on_gpu or ())]
    return Service(
        host=str(choice.host),
        port=choice.port,
        command=[*(settings.get(word, word) for word in words), *choice.arguments],
        models={f"{{{key}}}": str(file) for key, file in files.items()},
        env=choice.env,
        after=list(choice.after),
        health=serve.health,
        health_timeout=choice.health_timeout,
        huge_pages=int(choice.huge_pages),
        request=serve.request.model_dump() if serve.request else {},
    )


def _may_use_gpu(stack: Stack, server: StackComponent) -> bool:
    """A compiled server has only what it needs. A script may import any layer of the image."""
    reached = {server.name} if server.recipe.compiles else {layer.name for layer in stack.recipes}
    for layer in reversed(stack.recipes):  # Each layer lies above those that it needs.
        reached |= set(layer.recipe.needs) if layer.name in reached else set()
    recipes = (layer.recipe for layer in stack.recipes if layer.name in reached)
    # Whether wheels have GPU code is for the audit to find out.
    return any(
        recipe.build.gpu or recipe.claims.gpu_code or any(source.pypi for source in recipe.sources)
        for recipe in recipes
    )


def _after_test(test: tuple[str, ...]) -> list[str]:
    """Give the words that make a command wait for `test`. Both stay arguments, and so text."""
    arguments = " ".join(f'"${{{number + 1}}}"' for number in range(len(test)))
    return (
        ["sh", "-c", f'{arguments} && shift {len(test)} && exec "$@"', "sh", *test] if test else []
    )


def _server(stack: Stack, choice: ServiceChoice, where: str) -> tuple[StackComponent, Serve]:
    servers = {
        layer.name: (layer, serve) for layer in stack.recipes if (serve := layer.recipe.serve)
    }
    name = choice.recipe or (min(servers) if len(servers) == 1 else "")
    if name not in servers:
        raise InputError(
            "The service's `recipe` must name a layer that has `serve`.",
            where=where,
            fix=suggest(name, servers) if servers else "Add a layer whose recipe has `serve`.",
        )
    return servers[name]
