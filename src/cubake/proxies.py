"""Makes the proxy variables mean the same to every client, whatever it is written in."""

import os
from collections.abc import Iterable
from urllib.parse import urlsplit

_VARIABLES = ("all_proxy", "http_proxy", "https_proxy")


def spell_out_socks() -> None:
    """Rewrite `socks://`, which GNOME sets. Most clients refuse it, and curl takes it for SOCKS 4.

    It is done in the environment, because the SDKs and other programs each read that themselves.
    """
    for name, value in list(os.environ.items()):
        if name.lower() in _VARIABLES and value.startswith("socks://"):
            os.environ[name] = value.replace("socks", "socks5h", 1)


def proxy_for(url: str) -> str | None:
    """Return the proxy for this address, or None if there is none or `no_proxy` covers it."""
    from urllib.request import proxy_bypass

    from requests.utils import get_environ_proxies, select_proxy

    # requests knows ranges of addresses, but overlooks an entry such as 10.0.0.1:8080.
    if proxy_bypass(urlsplit(url).netloc.rpartition("@")[2]):
        return None
    proxy = select_proxy(url, get_environ_proxies(url))
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def for_apt(mirrors: Iterable[str]) -> dict[str, str]:
    """apt knows SOCKS only as `socks5h`, and no ranges of addresses in `no_proxy`."""
    direct = [urlsplit(url).hostname for url in mirrors if not proxy_for(url)]
    no_proxy = ",".join(filter(None, [_variable("no_proxy"), *direct]))
    return _by_scheme("socks5h") | {"no_proxy": no_proxy}


def for_go() -> dict[str, str]:
    """A program written in Go may know SOCKS only as `socks5`, and leaves names to the proxy."""
    proxies = _by_scheme("socks5")
    return proxies | {name.upper(): proxy for name, proxy in proxies.items()}


def _by_scheme(socks: str) -> dict[str, str]:
    """Return the variables for a program that does not read `all_proxy`."""
    proxies = {}
    for name in ("http_proxy", "https_proxy"):
        if proxy := _variable(name) or _variable("all_proxy"):
            scheme, _, server = proxy.partition("://")
            proxies[name] = f"{socks}://{server}" if scheme in ("socks5", "socks5h") else proxy
    return proxies


def _variable(name: str) -> str:
    return os.environ.get(name, os.environ.get(name.upper(), ""))
