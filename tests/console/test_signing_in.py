import pytest

from maestro_queues.access.tokens import list_tokens, revoke_token
from maestro_queues.console.sessions import sign_in_link
from tests.console.visitor import csrf, sign_in, submit, text


def stranger(shop):
    return shop.served.client(None, prefix="")


def is_in(client):
    return client.get("/", follow_redirects=False).status_code == 200


def test_the_first_link_signs_in_once_and_is_not_printed_again(shop_on_each_database):
    shop = shop_on_each_database
    link, first, second = sign_in_link(shop.maestro.workspace, shop.url), stranger(shop), stranger(shop)
    assert first.get(link).headers["location"] == "/"
    assert is_in(first)
    assert "has been used" in text(second.get(link))
    assert not is_in(second)
    assert first.get(link).headers["location"] == "/"
    assert sign_in_link(shop.maestro.workspace, shop.url) is None


def test_a_missed_link_is_replaced_until_there_is_another_way_in(shop):
    workspace, client = shop.maestro.workspace, stranger(shop)
    replaced, expired = sign_in_link(workspace, shop.url), sign_in_link(workspace, shop.url)
    assert client.get(replaced).status_code == 401
    shop.maestro.advance(minutes=61)
    assert client.get(expired).status_code == 401
    assert sign_in_link(workspace, shop.url)
    shop.served.token()
    assert sign_in_link(workspace, shop.url) is None


def test_revoking_the_first_token_is_for_good(shop):
    workspace = shop.maestro.workspace
    link = sign_in_link(workspace, shop.url)
    with workspace.database.write() as tx:
        revoke_token(tx, "first-admin")
    assert stranger(shop).get(link).status_code == 401
    assert sign_in_link(workspace, shop.url) is None
    with workspace.database.read() as tx:
        assert list_tokens(tx) == []


def test_the_cookie_is_out_of_reach_of_scripts_and_other_sites_and_is_not_the_token(shop):
    secret = shop.served.token()
    cookie = sign_in(stranger(shop), f" {secret}\n").headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and secret not in cookie


def test_a_wrong_token_is_refused_and_not_shown_back(shop):
    client = stranger(shop)
    answer = sign_in(client, "mq_wrong")
    assert answer.status_code == 401 and "mq_wrong" not in answer.text and not is_in(client)


def test_a_sign_in_ends_with_signing_out_with_its_token_and_with_time(shop):
    leaver, revoked, idle = shop.client(), shop.client(name="ana"), shop.client()
    kept = dict(leaver.cookies)
    leaver.post("/sign-out", data={"csrf": csrf(leaver)})
    leaver.cookies.update(kept)
    with shop.maestro.workspace.database.write() as tx:
        revoke_token(tx, "ana")
    shop.served.token(name="ana")
    assert [is_in(each) for each in (leaver, revoked, idle)] == [False, False, True]
    shop.maestro.advance(days=7)
    assert not is_in(idle)


def test_signing_in_leads_back_to_the_page_asked_for_but_never_to_another_site(shop):
    client, secret = stranger(shop), shop.served.token()
    form = client.get("/queues/claims/items?status=failed", follow_redirects=True)
    assert submit(client, form, "Sign in", token=secret).headers["location"] == "/queues/claims/items?status=failed"
    for elsewhere in ("//example.invalid", "/\\example.invalid", "https://example.invalid", "/\t/example.invalid"):
        assert sign_in(client, secret, next=elsewhere).headers["location"] == "/"


@pytest.mark.parametrize("flaw", ["no key", "another's key", "another site"])
def test_a_form_from_elsewhere_changes_nothing(shop, flaw):
    client = shop.client()
    key = {"no key": "", "another's key": csrf(shop.client()), "another site": csrf(client)}[flaw]
    headers = {"Sec-Fetch-Site": "same-site"} if flaw == "another site" else {}
    assert client.post("/queues/claims/pause", data={"csrf": key}, headers=headers).status_code == 403
    assert shop.maestro.workspace.queue("claims").pause is None
    assert stranger(shop).post("/sign-in", data={"csrf": key, "token": shop.served.token()}).status_code == 403


def test_no_link_is_made_where_a_token_exists_already(shop):
    shop.served.token()
    assert sign_in_link(shop.maestro.workspace, shop.url) is None


def test_an_older_tab_can_sign_out_and_a_forms_address_is_a_page(shop):
    client, stale = shop.client(), {"csrf": "of an earlier sign-in"}
    opened = client.get("/sign-out", headers={"sec-fetch-dest": "document"})
    assert "There is no page at this address" in opened.text and "html" in opened.headers["content-type"]
    assert client.post("/sign-out", data=stale, headers={"sec-fetch-site": "cross-site"}).status_code == 403
    client.post("/sign-out", data=stale, headers={"sec-fetch-site": "same-origin"})
    assert client.get("/").url.path == "/sign-in"
