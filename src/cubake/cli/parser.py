"""Adapts Typer's commands to cubake: global options, our help pages, and plain errors."""

from dataclasses import dataclass
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from cubake.cli.help import help_page
from cubake.errors import InputError, closest

GLOBAL_FLAGS = ("quiet", "verbose", "debug")
"""The options of `cubake` itself that may also follow a command."""
AFTER_DASHES = "cubake.after_dashes"
"""The key under which a context's `meta` holds the words that follow `--`."""


@dataclass
class GlobalFlags:
    """Is the `obj` of every context."""

    quiet: bool = False
    verbose: bool = False
    debug: bool = False
    has_started: bool = False
    """Whether the command line was accepted. From then on, `run_command` answers --json."""


def note_flag(context: typer.Context, option: typer.CallbackParam, is_given: bool) -> None:
    if is_given:
        setattr(context.ensure_object(GlobalFlags), str(option.name), True)


class CubakeCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return [*super().get_params(ctx), *_inherited_options(ctx)]

    def get_help(self, ctx: Any) -> str:
        return help_page(ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _refuse_second_values(ctx, args)
        ctx.meta[AFTER_DASHES] = args[args.index("--") + 1 :] if "--" in args else []
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> None:
        from cubake.cli.output import run_command

        flags, invoke = ctx.ensure_object(GlobalFlags), super().invoke
        if flags.quiet and flags.verbose:
            raise InputError("--quiet and --verbose contradict each other.", fix="Leave one out.")
        flags.has_started = True
        as_json = ctx.params.get("as_json", False)
        run_command(lambda: invoke(ctx), quiet=flags.quiet, verbose=flags.verbose, as_json=as_json)


class CommandGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return [*super().get_params(ctx), *_inherited_options(ctx)]

    def get_help(self, ctx: Any) -> str:
        return help_page(ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            args = self._with_default_command(ctx, args)
            _refuse_second_values(ctx, args)
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in self.commands or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        meant = closest(args[0], self.commands)
        hint = f"Did you mean '{meant}'?" if meant else f"`{ctx.command_path} --help` lists them."
        raise InputError(f"There is no command named {args[0]!r}.", fix=hint)

    def _with_default_command(self, ctx: Any, args: list[str]) -> list[str]:
        """`cubake cache` is `cubake cache show`. Any other group shows its help."""
        has_only_flags = all(word.startswith("-") for word in args)
        if self.name == "cache" and has_only_flags and not {*args} & {*ctx.help_option_names}:
            return ["show", *args]
        if not args:
            typer.echo(help_page(ctx), err=True)
            raise typer.Exit(InputError.exit_code)
        return args


def _inherited_options(ctx: Any) -> list[Any]:
    options = ctx.find_root().command.params if ctx.parent else []
    return [option for option in options if option.name in GLOBAL_FLAGS]


def _refuse_second_values(ctx: Any, args: list[str]) -> None:
    """Typer would drop the first value of an option that takes one."""
    _, _, given = ctx.command.make_parser(ctx).parse_args(list(args))
    options = [option for option in given if isinstance(option, TyperOption)]
    for option in options:
        takes_one = not (option.multiple or option.is_flag or option.count)
        if takes_one and options.count(option) > 1 and not ctx.resilient_parsing:
            raise InputError(
                f"{option.opts[0]} is given more than once, and takes one value.",
                fix="Give it once, or run the command for each value.",
            )


def usage_error(error: typer.TyperException) -> InputError:
    """Words the parser's complaint like our other errors. Typer keeps its subclasses private."""
    context = getattr(error, "ctx", None)
    command = context.command_path if context else "cubake"
    see_help = f"See `{command} --help`."
    if not (context and hasattr(error, "possibilities")):
        return InputError(error.format_message(), fix=see_help)
    unknown = vars(error)["option_name"]
    options = context.command.get_params(context)
    names = (name for one in options for name in one.opts if not one.hidden)
    meant = closest(unknown.lstrip("-"), [name[2:] for name in names if name.startswith("--")])
    if unknown == "-C":
        fix = "Put it before the command, as in `cubake -C DIR build`."
    elif unknown == "--json" and not context.parent:
        fix = "Put it after the command, as in `cubake list --json`."
    else:
        fix = f"Did you mean '--{meant}'?" if meant else see_help
    return InputError(f"`{command}` has no option {unknown!r}.", fix=fix)
