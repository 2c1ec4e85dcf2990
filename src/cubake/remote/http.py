"""Makes cubake's own HTTP clients."""

import functools
import os
import ssl
import threading
from collections.abc import Collection, Mapping

import httpx
from socksio import SOCKSError

from cubake.errors import MachineError
from cubake.proxies import proxy_for
from cubake.terminal import without_credentials

# One for all clients, or threads that start together would each load the certificates.
_adding_a_route = threading.Lock()


def new_client(
    timeout: httpx.Timeout, headers: Mapping[str, str], trusted_hosts: Collection[str] = ()
) -> httpx.Client:
    """The certificate of a trusted host, which is HOST or HOST:PORT, is not checked."""
    transport = _ProxyChooser(trusted_hosts)
    return httpx.Client(
        transport=transport, follow_redirects=True, timeout=timeout, headers=headers
    )


class _ProxyChooser(httpx.BaseTransport):
    """httpx by itself reads no ranges in `no_proxy`, and fails on a proxy that it need not use."""

    def __init__(self, trusted_hosts: Collection[str]) -> None:
        self._trusted_hosts = trusted_hosts
        self._routes: dict[tuple[str | None, bool], httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        proxy = proxy_for(str(request.url))
        names = (request.url.host, f"{request.url.host}:{request.url.port or 443}")
        verifies = not any(name in self._trusted_hosts for name in names)
        try:
            return self._route(proxy, verifies).handle_request(request)
        except (httpx.ConnectError, httpx.ProxyError, SOCKSError) as error:
            if not proxy:
                raise
            cause = f"{error}, through the proxy {without_credentials(proxy)}"
            raise httpx.ConnectError(cause) from None

    def close(self) -> None:
        for route in self._routes.values():
            route.close()

    def _route(self, proxy: str | None, verifies: bool) -> httpx.HTTPTransport:
        with _adding_a_route:
            trust = _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
            if (proxy, verifies) not in self._routes:
                try:
                    route = httpx.HTTPTransport(verify=trust if verifies else False, proxy=proxy)
                    self._routes[proxy, verifies] = route
                except (ValueError, httpx.InvalidURL):
                    raise MachineError(
                        f"The proxy {without_credentials(str(proxy))} cannot be used.",
                        fix="Give all_proxy, http_proxy or https_proxy an address that starts "
                        "with http://, https://, socks5:// or socks5h://.",
                    ) from None
            return self._routes[proxy, verifies]


@functools.cache
def _certificates(*settings: str | None) -> ssl.SSLContext:
    """Shared by all clients, because each copy takes nearly a megabyte until it is collected.

    httpx reads the settings itself. They are here as the cache's key.
    """
    return httpx.create_ssl_context()
