"""Signing in with the company's account, against a real provider. The browser has the size of a phone."""

import re
import time
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from maestro_queues.access.roles import Role
from maestro_queues.access.tokens import TokenExists, create_token, revoke_token
from maestro_queues.console.company_sign_in import check_ready
from maestro_queues.errors import Invalid
from maestro_queues.project.secrets import MissingSecret
from maestro_queues.project.settings import SignInSettings
from tests.api.server import ok
from tests.approvals.office import ANSWERS
from tests.approvals.provider import provider_served
from tests.console.test_browser import expect
from tests.console.visitor import submit, text
from tests.runtime.projects import sqlite_only

ACCESS = [
    {"provider_group": "IT", "role": "admin", "queues": ["other"]},
    {"provider_group": "Payables", "role": "approver", "groups": ["finance"], "queues": ["work"]},
    {"provider_group": "Payroll", "role": "approver", "groups": ["finance"], "queues": ["other"]},
    {"provider_group": "Managers", "role": "approver"},
    {"provider_group": "Audit", "role": "viewer"},
]
ANA = "ana@example.com"

pytestmark = pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")


@pytest.fixture(scope="module")
def provider():
    with provider_served() as served:
        yield served


@pytest.fixture
def company(office, provider, monkeypatch):
    """The office, once the provider knows its address. `configure` stands for an edit and a restart."""
    registered = provider.register(f"{office.url}/sign-in/callback")
    monkeypatch.setenv("OIDC_SECRET", registered["client_secret"])
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    workspace = office.maestro.workspace

    def configure(**changes):
        client = {"client_id": registered["client_id"], "client_secret": {"env": "OIDC_SECRET"}}
        sign_in = SignInSettings(**{"issuer": provider.url, **client, "access": ACCESS, **changes})
        settings = workspace.project.settings.model_copy(update={"sign_in": sign_in})
        vars(workspace)["project"] = replace(workspace.project, settings=settings)

    def callback(client, subject):
        """The address that the provider sends this browser back to."""
        authorize = client.get("/sign-in/company", follow_redirects=False).headers["location"]
        return provider.client.post(authorize, data={"sub": subject}).headers["location"]

    def enter(email, groups, subject=None, **claims):
        provider.account(subject := subject or email, email, groups, **claims)
        client = office.served.client(None, prefix="")
        client.follow_redirects = True
        client.arrival = client.get(callback(client, subject))
        return client

    configure()
    office.configure, office.callback, office.enter = configure, callback, enter
    return office


@pytest.fixture
def phone(browser):
    with browser.new_context(viewport={"width": 360, "height": 740}, is_mobile=True) as context:
        # The provider's page names a style sheet on the internet.
        context.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())
        yield context.new_page()


def is_signed_in(client):
    return client.get("/tasks").url.path == "/tasks"


def authorize(page, subject):
    page.get_by_placeholder("sub").fill(subject)
    page.get_by_role("button", name="Authorize").click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= 360


@sqlite_only
def test_an_approver_follows_a_link_signs_in_and_decides_on_a_phone(company, provider, phone):
    first, *_ = [company.invoice(name, order="https://erp.example.com/" + "x" * 90) for name in "ABC"]
    provider.account("u1", ANA, ["Everyone", "Payables"])
    phone.goto(f"{company.url}/tasks/{first.id}")
    phone.get_by_role("link", name="Sign in with your company account").click()
    authorize(phone, "u1")
    expect(phone.get_by_role("heading", level=1)).to_contain_text(re.compile("Check A (1d 23h|2d) left"))
    phone.get_by_label("Cost centre").select_option("4200")
    phone.get_by_label("Amount").fill("12,50")
    phone.get_by_role("button", name="Approve").click()
    expect(phone.get_by_role("alert")).to_contain_text("must be a number")
    expect(phone.get_by_label("Cost centre")).to_have_value("4200")
    assert fits(phone)
    phone.get_by_label("Amount").fill("12.50")
    phone.get_by_role("button", name="Approve").click()
    phone.get_by_label("Select every task").check()
    assert fits(phone)
    phone.get_by_role("button", name="Decide together").click()
    phone.get_by_label("Cost centre").select_option("4100")
    phone.get_by_label("Amount").fill("1")
    assert fits(phone)
    phone.get_by_role("button", name="Approve").click()
    expect(phone.get_by_text("Approve: 2 tasks")).to_be_visible()
    company.maestro.drain()
    assert [task.exclude for task in company.maestro.tasks()] == [["rita@example.com", ANA]] * 3
    phone.reload()
    expect(phone.get_by_text("Nothing is waiting for you")).to_be_visible()


@sqlite_only
def test_a_wrong_state_nonce_audience_expiry_or_issuer_signs_nobody_in(company, provider, phone, monkeypatch):
    provider.account("u1", ANA, ["Payables"])
    for parameter, claims, reason in (
        ("state", {}, "was not begun in this browser"),
        ("nonce", {}, "'nonce'"),
        ("code_challenge", {}, "PKCE failed"),
        (None, {"aud": ["another-client"]}, "'aud'"),
        (None, {"exp": int(time.time()) - 600}, "expired"),
        (None, {"iss": "https://elsewhere.example.com"}, "'iss'"),
    ):
        monkeypatch.setattr(provider, "forged", claims)
        phone.goto(f"{company.url}/sign-in/company")
        if parameter:
            phone.goto(phone.url.replace(f"&{parameter}=", f"&{parameter}=x"))
        authorize(phone, "u1")
        expect(phone.get_by_role("alert")).to_contain_text(reason)
        phone.goto(f"{company.url}/tasks")
        assert urlsplit(phone.url).path == "/sign-in"


@sqlite_only
def test_an_answer_counts_once_in_its_own_browser_and_only_with_its_signature(company, provider, monkeypatch):
    provider.account("u1", ANA, ["Payables"])
    own, other = company.served.client(None, prefix=""), company.served.client(None, prefix="")
    address = company.callback(own, "u1")
    pending = dict(own.cookies)
    assert (other.get(address).status_code, own.get(address).status_code) == (401, 303)
    other.cookies.update(pending)
    assert other.get(address).status_code == 401
    monkeypatch.setattr(provider, "alter_token", lambda token: token[:-12] + "A" * 12)
    assert "signature" in text(company.enter(ANA, ["Payables"], "u1").arrival).lower()
    state = dict(parse_qsl(httpx.URL(own.get("/sign-in/company").headers["location"]).query.decode()))["state"]
    denied = own.get("/sign-in/callback", params={"state": state, "error": "access_denied"})
    assert "did not sign you in (access_denied)" in text(denied)


@pytest.mark.parametrize(
    ("email", "groups", "claims", "reason"),
    [
        (ANA, ["payables", "Sales"], {}, "is in no group that has access"),
        (ANA, None, {}, "sent no groups"),
        (ANA, ["Payables"], {"email_verified": False}, "has not verified"),
        ("finance", ["Managers"], {}, "must be a name such as"),
    ],
)
@sqlite_only
def test_whoever_is_not_vouched_for_and_mapped_gets_no_access(company, email, groups, claims, reason):
    client = company.enter(email, groups, **claims)
    assert client.arrival.status_code == 403 and reason in text(client.arrival)
    assert not is_signed_in(client)


@sqlite_only
def test_two_mappings_never_add_up_to_more_than_each_gives(company):
    task = company.invoice()
    admin = company.enter("it@example.com", ["Audit", "IT"])
    assert (admin.get("/queues/other").status_code, admin.get("/queues/work").status_code) == (200, 404)
    assert company.enter("pay@example.com", ["Payroll", "Managers"]).get(f"/tasks/{task.id}").status_code == 404
    assert company.enter(ANA, ["Payroll", "Payables"]).get(f"/tasks/{task.id}").status_code == 200


def test_access_ends_with_the_mapping_the_group_the_session_or_a_removal(company):
    admin = company.api("boss", "admin")
    company.enter(ANA, "Payables")
    [person] = ok(admin.get("/people"))
    assert (person["name"], person["role"], person["queues"], person["groups"]) == (
        ANA,
        "approver",
        ["work"],
        ["finance"],
    )
    for end in (
        lambda: company.configure(access=ACCESS[:1]),
        lambda: company.enter(ANA, ["Sales"]),
        lambda: company.maestro.advance(hours=8),
        lambda: ok(admin.delete(f"/people/{ANA}"), 204),
    ):
        company.configure()
        ana = company.enter(ANA, ["Payables"])
        assert is_signed_in(ana)
        end()
        assert not is_signed_in(ana)


def test_a_person_and_a_token_never_share_a_name(company):
    workspace = company.maestro.workspace
    with pytest.raises(Invalid, match="is a person's"):
        company.token(ANA)
    company.served.token("approver", name="Ana@example.com")
    with pytest.raises(Invalid, match="could pass for a person"):
        check_ready(workspace)
    assert "A token is called" in text(company.enter(ANA, ["Payables"]).arrival)
    with workspace.database.write() as tx:
        revoke_token(tx, ANA)
    assert is_signed_in(company.enter(ANA, ["Payables"]))
    with pytest.raises(TokenExists), workspace.database.write() as tx:
        create_token(tx, ANA.upper(), Role.ADMIN)
    assert "Another account has signed in" in text(company.enter(ANA, ["Payables"], "newcomer").arrival)


@sqlite_only
def test_neither_a_new_name_nor_a_token_of_ones_own_is_a_second_pair_of_eyes(company):
    by_person, by_token = company.invoice("A"), company.invoice("B")
    ana, token = company.enter(ANA, ["Payables"], "u1"), company.api("ana", groups=["finance"], email=ANA)
    typed = {f"answer.{name}": str(value) for name, value in ANSWERS.items()}
    submit(ana, ana.get(f"/tasks/{by_person.id}"), "Approve", **typed)
    ok(token.post(f"/tasks/{by_token.id}/complete", json={"action": "Approve", "answers": ANSWERS}), 204)
    company.maestro.drain()
    assert len(company.maestro.tasks()) == 2
    assert ok(token.get("/tasks"))["tasks"] == []
    assert "Nothing is waiting for you" in text(company.enter("ana.silva@example.com", ["Payables"], "u1").arrival)


@sqlite_only
def test_a_mistake_in_the_settings_stops_the_server_from_starting(company, monkeypatch):
    with pytest.raises(ValueError, match="https://"):
        company.configure(issuer="http://login.example.com")
    company.configure(access=[{"provider_group": "IT", "role": "admin", "queues": ["wrok"]}])
    with pytest.raises(Invalid, match="Did you mean 'work'"):
        check_ready(company.maestro.workspace)
    monkeypatch.delenv("OIDC_SECRET")
    with pytest.raises(MissingSecret, match="OIDC_SECRET"):
        check_ready(company.maestro.workspace)
