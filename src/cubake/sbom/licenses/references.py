"""Writes a component's licences as one SPDX expression, with a LicenseRef for each other name."""

import functools
import hashlib
import re

from spdx_tools.common.spdx_licensing import spdx_licensing

from cubake.sbom.bill import SbomComponent
from cubake.sbom.licenses.names import all_of, is_spdx

NO_TEXT = "The package names this licence, and came without its text."


class LicenseRefs:
    def __init__(self, prefix: str = "LicenseRef-") -> None:
        self._prefix = prefix
        self.named: dict[str, tuple[str, str]] = {}
        """The name and text of each reference that was given out."""

    def expression(self, component: SbomComponent) -> str:
        """Empty if the component has no licence."""
        terms = [
            name if _is_listed(name) else self._reference(name, component)
            for name in filter(None, component.licenses)
        ]
        return all_of(terms)

    def _reference(self, name: str, component: SbomComponent) -> str:
        # Packages use one name, such as public-domain, for different texts.
        text = component.license_texts.get(name, NO_TEXT)
        reference = self._prefix + spdx_token(name.removeprefix("LicenseRef-"), text)
        self.named[reference] = (name, text)
        return reference


def spdx_token(name: str, identity: str) -> str:
    """Return a readable word in SPDX's alphabet, which differs for each name and identity."""
    digest = hashlib.sha256(f"{name}\n{identity}".encode(errors="replace")).hexdigest()
    return f"{'-'.join(re.findall('[A-Za-z0-9.]+', name))[:48]}-{digest[:12]}"


@functools.cache
def _is_listed(expression: str) -> bool:
    """The library's list of licences may be older than CycloneDX's, and it rejects the rest."""
    return is_spdx(expression) and not spdx_licensing.validate(expression).errors
