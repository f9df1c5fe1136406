"""HTTP clients that follow this machine's proxy settings and trust its certificate store."""

import os
import ssl
from functools import cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import certifi
import httpx
import truststore


def http_client(server: httpx.URL, **settings: Any) -> httpx.Client:
    """For requests to this one server."""
    return httpx.Client(**connection_settings(server), **settings)


def connection_settings(server: httpx.URL) -> dict[str, Any]:
    """For a library that makes its own client."""
    # httpx's own reading of NO_PROXY fails every request if the list holds an IPv6 range.
    return {"proxy": _proxy_for(server), "trust_env": False, "verify": _trust()}


def _proxy_for(server: httpx.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(server.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(server.netloc.decode()) or proxy_bypass(server.host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@cache
def _trust() -> ssl.SSLContext:
    # Companies keep their own authority in the system's store, and small containers have no store at all.
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(os.environ.get("SSL_CERT_FILE") or certifi.where())
    return context
