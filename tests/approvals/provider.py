"""A real OpenID provider on loopback. It does not check PKCE itself, so that is done in front of it."""

import threading
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from hashlib import sha256
from operator import attrgetter
from urllib.parse import parse_qs, urlsplit

import flask
import httpx
import oidc_provider_mock
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from oidc_provider_mock._app import OpenIDCode
from pytest import MonkeyPatch
from werkzeug.serving import make_server


class Provider:
    def __init__(self):
        self.app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        self.app.before_request(self._check_verifier)
        self.app.after_request(self._note_challenge)
        self.challenges = {}
        self.forged = {}
        """Claims that it signs in place of the right ones."""
        self.alter_token = None
        """Changes the ID token on its way back."""

    def _note_challenge(self, response):
        request = flask.request
        if codes := parse_qs(urlsplit(response.location or "").query).get("code"):
            self.challenges[codes[0]] = (request.args.get("code_challenge_method"), request.args.get("code_challenge"))
        if self.alter_token and request.path == "/oauth2/token":
            return flask.jsonify(response.json | {"id_token": self.alter_token(response.json["id_token"])})
        return response

    def _check_verifier(self):
        form = flask.request.form
        if flask.request.path == "/oauth2/token":
            challenge = urlsafe_b64encode(sha256(form.get("code_verifier", "").encode()).digest()).decode().rstrip("=")
            if self.challenges.get(form["code"]) != ("S256", challenge):
                return {"error": "invalid_grant", "error_description": "PKCE failed"}, 400
        return None

    def register(self, callback):
        return self.client.post("/oauth2/clients", json={"redirect_uris": [callback]}).json()

    def account(self, subject, email, groups, **claims):
        self.client.put(f"/users/{subject}", json={"email": email, "groups": groups, **claims}).raise_for_status()


@contextmanager
def provider_served():
    provider = Provider()
    server = make_server("127.0.0.1", 0, provider.app, threaded=True)
    provider.url = f"http://127.0.0.1:{server.server_port}"
    thread = threading.Thread(target=server.serve_forever, args=(0.05,))
    thread.start()
    try:
        with MonkeyPatch.context() as patch, httpx.Client(base_url=provider.url, trust_env=False) as provider.client:
            _fit_to_authlib(patch, provider)
            yield provider
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


def _fit_to_authlib(patch, provider):
    """The provider's last release for Python 3.11 was written for an older Authlib, which had other names for these."""
    for name in ("redirect_uri", "data"):
        patch.setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)
    patch.setattr(OpenIDCode, "resolve_client_private_key", lambda code, client: code.get_jwt_config(None)["key"])
    patch.setattr(OpenIDCode, "get_client_claims", lambda code, client: {"iss": provider.url, **provider.forged})
