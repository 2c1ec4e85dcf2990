"""Makes cubake's own HTTP clients."""

import functools
import os
import ssl
import threading
from collections.abc import Mapping

import httpx
from socksio import SOCKSError

from cubake.errors import MachineError
from cubake.proxies import proxy_for
from cubake.terminal import without_credentials

# One for all clients, or threads that start together would each load the certificates.
_adding_a_route = threading.Lock()


def new_client(timeout: httpx.Timeout, headers: Mapping[str, str]) -> httpx.Client:
    return httpx.Client(
        transport=_ProxyChooser(), follow_redirects=True, timeout=timeout, headers=headers
    )


class _ProxyChooser(httpx.BaseTransport):
    """httpx by itself reads no ranges in `no_proxy`, and fails on a proxy that it need not use."""

    def __init__(self) -> None:
        self._routes: dict[str | None, httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        proxy = proxy_for(str(request.url))
        try:
            return self._route(proxy).handle_request(request)
        except (httpx.ConnectError, httpx.ProxyError, SOCKSError) as error:
            if not proxy:
                raise
            cause = f"{error}, through the proxy {without_credentials(proxy)}"
            raise httpx.ConnectError(cause) from None

    def close(self) -> None:
        for route in self._routes.values():
            route.close()

    def _route(self, proxy: str | None) -> httpx.HTTPTransport:
        with _adding_a_route:
            trust = _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
            if proxy not in self._routes:
                try:
                    self._routes[proxy] = httpx.HTTPTransport(verify=trust, proxy=proxy)
                except (ValueError, httpx.InvalidURL):
                    raise MachineError(
                        f"The proxy {without_credentials(str(proxy))} cannot be used.",
                        fix="Give all_proxy, http_proxy or https_proxy an address that starts "
                        "with http://, https://, socks5:// or socks5h://.",
                    ) from None
            return self._routes[proxy]


@functools.cache
def _certificates(*settings: str | None) -> ssl.SSLContext:
    """Shared by all clients, because each copy takes nearly a megabyte until it is collected.

    httpx reads the settings itself. They are here as the cache's key.
    """
    return httpx.create_ssl_context()
