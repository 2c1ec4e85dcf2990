"""Makes an index of a page that links wheels, since a hub serves files and no folders.

As --find-links, the page would only add to the usual index, where a stranger's package of the same
name could win.
"""

import threading
import time
from collections.abc import Callable, Collection
from html import escape
from html.parser import HTMLParser
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from packaging.utils import canonicalize_name

from cubake.errors import InputError, MachineError
from cubake.remote import download
from cubake.remote.retry import TEMPORARY_STATUSES, TransientError, with_retries
from cubake.spec.addresses import file_name
from cubake.store import fingerprint
from cubake.terminal import without_credentials

if TYPE_CHECKING:
    import httpx


class LinkPages:
    """Reads each page once."""

    def __init__(self, with_login: Callable[[str], str], trusted_hosts: Collection[str]) -> None:
        self._with_login, self._trusted_hosts = with_login, trusted_hosts
        self._read: dict[str, dict[str, str]] = {}
        self._reading = threading.Lock()

    def as_index(self, url: str, scratch: Path) -> str:
        """Gives the address for uv. That of any other index stays as it is."""
        if not (url.startswith("http") and urlsplit(url).path.endswith(".html")):
            return url
        with self._reading:
            if url not in self._read:
                self._read[url] = self._by_package(url)
        folder = scratch / fingerprint(url)[:16]
        for name, links in self._read[url].items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            (folder / name / "index.html").write_text(links, encoding="utf-8")
        return folder.as_uri()

    def _by_package(self, url: str) -> dict[str, str]:
        page = with_retries(
            lambda: self._get(url), download.RETRY_DELAYS, lambda _, seconds: time.sleep(seconds)
        )
        anchors = _Anchors()
        anchors.feed(page.text)
        pages: dict[str, str] = {}
        for href, python in anchors.found:
            address = self._with_login(urljoin(str(page.url), href))
            name = canonicalize_name(file_name(address).partition("-")[0])
            is_wheel = address.startswith("http") and file_name(address).endswith(".whl")
            if is_wheel and name.replace("-", "").isalnum():
                link = f'<a href="{escape(address)}" data-requires-python="{escape(python)}"></a>\n'
                pages[name] = pages.get(name, "") + link
        if not pages:
            raise InputError(
                "This page links no wheel.",
                where=without_credentials(url),
                fix="In an index of `cubake wheel -r`, name the board's page: BOARD/index.html.",
            )
        return pages

    def _get(self, url: str) -> "httpx.Response":
        import httpx

        from cubake.remote.http import new_client

        try:
            with new_client(httpx.Timeout(60, connect=5), {}, self._trusted_hosts) as client:
                response = client.get(self._with_login(url))
            if response.is_success:
                return response
            cause = f"the server answered {response.status_code}"
            is_temporary = response.status_code in TEMPORARY_STATUSES
        except httpx.HTTPError as error:
            cause, is_temporary = without_credentials(str(error)), True
        raise (TransientError if is_temporary else MachineError)(
            f"The package index could not be read: {cause}.",
            where=without_credentials(url),
            fix="Check the address and the network. A private index needs its login.",
        )


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[str, str]] = []
        """Each address, with the Pythons that it is for."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if tag == "a":
            self.found.append((given.get("href") or "", given.get("data-requires-python") or ""))
