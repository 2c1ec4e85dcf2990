"""Renders Jinja templates. A template in the project overrides the one that ships with cubake."""

from collections.abc import Callable, Mapping

from jinja2 import FileSystemLoader, StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from cubake.errors import InputError
from cubake.spec.catalog import Catalog


class Templates:
    def __init__(self, catalog: Catalog, **filters: Callable[..., object]) -> None:
        self.jinja = SandboxedEnvironment(
            loader=FileSystemLoader([root / "templates" for root in catalog.roots]),
            autoescape=lambda name: ".html" in (name or ""),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self.jinja.filters |= filters

    def render(self, template: str, names: Mapping[str, object]) -> str:
        try:
            return self.jinja.get_template(template).render(names)
        except TemplateError as error:
            raise InputError(
                f"The template cannot be filled in: {error}.",
                where=f"templates/{template}:{getattr(error, 'lineno', 1)}",
                fix="Correct it, or remove your copy to use the template that ships with cubake.",
            ) from None
