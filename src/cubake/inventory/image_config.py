"""Parses the parts of an image's OCI config that the audit and the SBOM use."""

from pydantic import Field, ValidationError

from cubake.files.archives.content import DamageError
from cubake.inventory.scan import damage_as_error
from cubake.spec.manifest import Document


class RunSettings(Document):
    env: tuple[str, ...] = Field((), alias="Env")
    labels: dict[str, str] = Field({}, alias="Labels")
    entrypoint: tuple[str, ...] = Field((), alias="Entrypoint")
    command: tuple[str, ...] = Field((), alias="Cmd")
    working_folder: str = Field("", alias="WorkingDir")


class RootFs(Document):
    diff_ids: tuple[str, ...] = ()


class ImageConfig(Document):
    architecture: str = ""
    os: str = ""
    created: str = ""
    config: RunSettings = Field(default_factory=lambda: RunSettings())
    rootfs: RootFs = Field(default_factory=lambda: RootFs())

    @classmethod
    def parse(cls, text: str | bytes) -> "ImageConfig":
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            raise DamageError("the image's config is not valid") from None

    @classmethod
    def of(cls, text: str, where: str) -> "ImageConfig":
        """As `parse`, but damage is an error for the user."""
        with damage_as_error(where):
            return cls.parse(text)

    @property
    def environment(self) -> dict[str, str]:
        pairs = (setting.partition("=") for setting in self.config.env)
        return {name: value for name, _, value in pairs}

    @property
    def labels(self) -> dict[str, str]:
        return self.config.labels
