"""Defines the base model and shared field types, and reports invalid YAML with line numbers."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from cubake.errors import InputError, suggest
from cubake.spec.reading.yaml_reader import YamlList, YamlNode, YamlTable, where_is
from cubake.terminal import without_credentials


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        serialize_by_alias=True,
    )


def matching(pattern: str, expected: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"expected {expected}")
        return value

    return AfterValidator(check)


def _relative_path(path: str) -> str:
    if path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise ValueError("expected a relative path without '..'")
    return str(PurePosixPath(path))


def _compute_capability(value: object) -> object:
    match = re.fullmatch(r"(?:sm_?)?([1-9]\d?)\.?(\d)", str(value).strip())
    # Refuse "11". It would be read as 1.1, which no supported GPU is, and may be meant as 11.0.
    if not match or int(match[1]) < 2:
        raise ValueError("expected a compute capability such as 11.0, 110 or sm_110")
    return f"{match[1]}.{match[2]}"


def _regular_expression(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"expected a regular expression ({error})") from None
    return text


NAME_PATTERN = r"[a-z0-9]+([._-][a-z0-9]+)*"
Name = Annotated[str, matching(NAME_PATTERN, "lower-case letters and digits, joined by - . or _")]
Dotted = Annotated[str, matching(r"\d+(\.\d+)+", "a version such as 13.2")]
Version = Annotated[str, matching(r"\w[\w.+~-]*", "a version such as 1.2.0")]
Sha256 = Annotated[str, matching(r"[0-9a-f]{64}", "64 lower-case hexadecimal digits")]
Prose = Annotated[str, matching(r"(?s).*\S.*", "some text")]
Variable = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name")]
Pattern = Annotated[str, AfterValidator(_regular_expression)]
RelativePath = Annotated[str, AfterValidator(_relative_path)]
ComputeCapability = Annotated[str, BeforeValidator(_compute_capability)]
Arch = Literal["aarch64", "x86_64"]
OsFamily = Literal["linux", "windows"]

ARCHES: tuple[Arch, ...] = get_args(Arch)
DEBIAN_ARCH: dict[Arch, str] = {"aarch64": "arm64", "x86_64": "amd64"}
"""Debian's name for each architecture. Docker uses the same names."""

ModelT = TypeVar("ModelT", bound=BaseModel)


def validate(model: type[ModelT], tree: YamlNode, *, partial: bool = False) -> ModelT | None:
    """Convert `tree` to the model, or raise an InputError that names the file and line.

    With `partial`, only an unknown key raises an error. Any other problem makes the result None.
    """
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        problems = error.errors()
        # A misspelt key is reported both as unknown and as missing. The first is the real cause.
        unknown = [problem for problem in problems if problem["type"] == "extra_forbidden"]
        if partial and not unknown:
            return None
        problem = (unknown or problems)[0]
        raise _as_input_error(
            model, tree, problem["type"], problem["loc"], problem["msg"]
        ) from None


def parse(model: type[ModelT], tree: YamlNode) -> ModelT:
    parsed = validate(model, tree)
    assert parsed is not None
    return parsed


def _as_input_error(
    model: type[BaseModel], tree: YamlNode, kind: str, location: tuple[int | str, ...], message: str
) -> InputError:
    where, keys = tree.where, []
    for step in location:
        if isinstance(tree, YamlTable) and isinstance(step, str) and step in tree:
            where = where_is(next(key for key in tree if key == step)) or where
            tree = tree[step]
            keys.append(step)
        elif isinstance(tree, YamlList) and isinstance(step, int):
            tree = tree[step]
            where = tree.where
    if kind == "extra_forbidden":
        key = str(location[-1])
        return InputError(
            f"Unknown key '{key}'.", where=where, fix=suggest(key, _keys_at(model, location[:-1]))
        )
    if kind == "missing":
        return InputError(f"The key '{location[-1]}' is missing.", where=where, fix="Add it.")
    subject = without_credentials(".".join(keys)) or "the file"
    if isinstance(tree, str):
        subject, where = f"{subject} ({without_credentials(tree)[:60]!r})", tree.where
    if kind in ("tuple_type", "list_type"):
        message = "expected a list, such as [a, b]"
    elif kind in ("model_type", "dict_type"):
        message = "expected `key: value` lines"
    return InputError(
        f"Bad value for {subject}: {message.removeprefix('Value error, ')}.",
        where=where,
        fix="Correct the value.",
    )


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    def fields(owner: type[BaseModel]) -> dict[str, Any]:
        return {field.alias or name: field.annotation for name, field in owner.model_fields.items()}

    for step in location:
        if isinstance(step, str) and (inner := _model_in(fields(model).get(step))):
            model = inner
    return list(fields(model))


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
