"""Signing in with the company's account: the way to the provider, and what is believed on the way back."""

import hmac
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode

from maestro_queues.access.people import Account, check_sign_in
from maestro_queues.access.principal import Forbidden
from maestro_queues.access.tokens import Unauthenticated, is_address
from maestro_queues.console.visit import AnonymousVisit
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.jsondata import storable_text
from maestro_queues.project.folder import Project
from maestro_queues.project.settings import SignInSettings
from maestro_queues.runtime.workspace import Workspace

if TYPE_CHECKING:
    from maestro_queues.console.openid import Provider

CALLBACK = "/sign-in/callback"
PENDING_SECONDS = 900

_CHECKS = ("state", "nonce", "code_verifier")


def check_ready(workspace: Workspace) -> None:
    """So that a mistake stops the server from starting, rather than the first person from signing in."""
    settings = workspace.project.settings
    if settings.sign_in is not None:
        _provider(workspace.project, settings.sign_in)
        with workspace.database.read() as tx:
            check_sign_in(tx, settings, settings.sign_in)


def settings_of(visit: AnonymousVisit) -> SignInSettings:
    if (settings := visit.workspace.project.settings.sign_in) is None:
        raise NotFound("This server has no sign-in with a company's account.")
    return settings


def begin(visit: AnonymousVisit, target: str) -> tuple[str, str]:
    """The provider's address, and a cookie's value that ties its answer to this browser."""
    begun = _provider(visit.workspace.project, settings_of(visit)).begin(_callback(visit))
    return begun["url"], urlencode({**{name: begun[name] for name in _CHECKS}, "next": target})


def finish(visit: AnonymousVisit, cookie: str) -> tuple[Account, str]:
    """Who has come back from the provider, and the address that they were on their way to."""
    settings, begun = settings_of(visit), dict(parse_qsl(cookie))
    if not all(map(begun.get, _CHECKS)) or not hmac.compare_digest(
        visit.text("state").encode(), begun["state"].encode()
    ):
        raise Unauthenticated("This sign-in was not begun in this browser, or took too long. Start again.")
    if not visit.text("code"):
        raise Unauthenticated(f"The provider did not sign you in ({visit.text('error') or 'no code':.60}).")
    wanted = {settings.name_claim, settings.groups_claim}
    claims = _provider(visit.workspace.project, settings).claims(_callback(visit), visit.text("code"), begun, wanted)
    return _account(settings, claims), begun.get("next", "/")


def _account(settings: SignInSettings, claims: Mapping[str, Any]) -> Account:
    name, email, groups = claims.get(settings.name_claim), claims.get("email"), claims.get(settings.groups_claim)
    is_verified = claims.get("email_verified") not in (False, "false")
    if not isinstance(name, str) or not is_address(name):
        raise Forbidden(f"The provider's claim '{settings.name_claim}' must be a name such as ana@example.com.")
    if settings.name_claim == "email" and not is_verified:
        raise Forbidden("The provider has not verified your mail address. Verify it there, and sign in again.")
    return Account(
        subject=storable_text(str(claims["sub"])),
        name=name,
        email=email if is_verified and isinstance(email, str) and is_address(email) else None,
        groups=[
            storable_text(each) for each in (groups if isinstance(groups, list) else [groups]) if isinstance(each, str)
        ],
    )


def _callback(visit: AnonymousVisit) -> str:
    return (visit.workspace.project.settings.console_url or str(visit.request.base_url)).rstrip("/") + CALLBACK


def _provider(project: Project, settings: SignInSettings) -> "Provider":
    if not (find_spec("authlib") and find_spec("httpx2")):
        raise Invalid("[sign_in] needs an extra. Run: pip install 'maestro-queues[sso]'")
    from maestro_queues.console.openid import provider

    secret = settings.client_secret and settings.client_secret.read(project.root, "sign_in.client_secret")
    return provider(settings.issuer, settings.client_id, secret, settings.scopes)
