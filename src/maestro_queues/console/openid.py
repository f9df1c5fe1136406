"""OpenID Connect's code flow, with PKCE. It needs the `sso` extra, so only `company_sign_in` imports it, on use."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import httpx
import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client

from maestro_queues.access.tokens import Unauthenticated
from maestro_queues.outbound import connection_settings

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10


class Provider(OAuth2Mixin[Any], OpenIDMixin, BaseApp[Any]):
    """Authlib's client, put together as its own web integrations do. It keeps the provider's metadata and keys."""

    client_cls = OAuth2Client

    def begin(self, callback: str) -> dict[str, str]:
        """The `url` to send the browser to, and the `state`, `nonce` and `code_verifier` that `claims` needs."""
        with _refusing():
            return self.create_authorization_url(callback)

    def claims(self, callback: str, code: str, begun: Mapping[str, str], wanted: set[str]) -> dict[str, Any]:
        """Of an ID token whose signature, issuer, audience, expiry and nonce are right."""
        with _refusing():
            token = self.fetch_access_token(callback, code=code, code_verifier=begun["code_verifier"])
            claims = token["userinfo"] = self.parse_id_token(token, begun["nonce"])
            if claims is None:
                raise Unauthenticated("The provider sent no ID token.")
            # Some providers keep the ID token small, and give the rest only on request.
            if wanted - claims.keys() and "userinfo_endpoint" in self.server_metadata:
                return {**self.userinfo(token=token), **claims}
            return dict(claims)


@lru_cache(maxsize=8)
def provider(issuer: str, client_id: str, client_secret: str | None, scopes: tuple[str, ...]) -> Provider:
    scope = " ".join(dict.fromkeys(("openid", *scopes)))
    connection = connection_settings(httpx.URL(issuer)) | {"timeout": _TIMEOUT_SECONDS}
    return Provider(
        FrameworkIntegration("sign_in"),
        client_id=client_id,
        client_secret=client_secret,
        issuer=issuer,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": scope, "code_challenge_method": "S256", **connection},
    )


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        logger.warning("A sign-in was refused: %r", str(error))
        raise Unauthenticated(f"The provider's answer was refused: {error!s:.200}") from error
    except (httpx2.HTTPError, ValueError) as error:
        logger.warning("The provider cannot be used: %r", error)
        raise Unauthenticated("The provider cannot be reached, or its answer cannot be read. Try again.") from error
