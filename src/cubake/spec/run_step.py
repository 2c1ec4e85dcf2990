"""Defines the model of an entry of `run`, and that of the defaults for all of them."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, PositiveInt

from cubake.spec.container import AbsolutePath
from cubake.spec.copying import Copy, Owner
from cubake.spec.reading.model import Model, Name, Prose, Variable, matching, parse
from cubake.spec.reading.yaml_reader import read_table
from cubake.spec.recipe import OneLine

if TYPE_CHECKING:
    from cubake.spec.catalog import Catalog


class RunStep(Model):
    """A command that runs in the image as built so far. What it changes becomes a layer."""

    name: Name
    command: tuple[Annotated[str, matching(r"[^\x00]*", "text")], ...] = Field(min_length=1)
    """The program and its arguments. No shell reads them, unless you write [sh, -ec, SCRIPT]."""
    workdir: AbsolutePath | None = None
    """The default is `container.workdir`."""
    user: Owner = "0"
    env: dict[Variable, OneLine] = {}
    """Variables for this step alone, over those of `container.env`."""
    network: bool = False
    """Let it reach the network. Its layer is then not reproducible, and enters no shared cache."""
    timeout: PositiveInt = 3600
    """The seconds after which it is stopped."""
    early: bool = False
    """Run it before `python.project` and the image's `copy`, so that their edits leave it alone."""
    copy_: tuple[Copy, ...] = Field(default=(), alias="copy")
    """Files to put into the image just before this step."""
    license: Prose | None = None
    """The licence of the files that it adds and no package owns. The default is the image's, or
    none if the step has the network.
    """


class RunDefaults(Model):
    """The content of templates/run-step.yaml, which explains each key."""

    env: dict[Variable, OneLine]
    temporary: tuple[str, ...]
    unchanged: tuple[str, ...]

    @classmethod
    def of(cls, catalog: "Catalog") -> Self:
        path = catalog.find("templates/run-step.yaml")
        assert path
        return parse(cls, read_table(path))

    @property
    def traces(self) -> list[str]:
        """The patterns of all that a command writes and no layer should keep."""
        return [*self.temporary, *self.unchanged]
