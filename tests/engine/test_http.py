"""The requests that HTTP tasks build. None is sent."""

import pytest

from maestro_queues.engine import HttpCall
from tests.engine import diagrams as d
from tests.engine.driver import MemoryRun, returning

BASE = "http://127.0.0.1:9"
AWKWARD, ENCODED = "a/b?c=d&e#f g%é", "a%2Fb%3Fc%3Dd%26e%23f%20g%25%C3%A9"


def run_of(context, *, type="Intsvc.HttpExecution", inputs=None, outputs=None, reply=None, **variables):
    task = d.node("sendTask", "call", d.typed(type, context=context, inputs=inputs, outputs=outputs))
    diagram = d.process("start > call > end", task)
    return MemoryRun(
        diagram, {"call": returning(reply)}, variables, bindings={"base": BASE, "path": "/x/"}, reload=True
    )


def url_of(expression, **variables):
    run = run_of({"url": expression}, **variables)
    assert run.error is None
    return run.requested(HttpCall)[0].url


@pytest.mark.parametrize(
    "expression",
    [
        f'="{BASE}/x/" + vars.id',
        '=bindings.base + "/x/" + vars.id',
        "=bindings.base + bindings.path + vars.id",
        '=vars.base + "/x/" + vars.id.ToLower()',
        '=bindings.base + ("/x/" + vars.id)',
        '=bindings.base + "/x/" + (vars.unset ?? vars.id)',
        '=bindings.base + "/x/" + (vars.id ?? "none")',
        f'=vars.id == "{AWKWARD}" ? "{BASE}/x/" + vars.id : "{BASE}/none"',
        '=bindings.base + (vars.id == null ? "/all" : "/x/" + vars.id)',
        '=string.Format("{0}/x/{1}", bindings.base, vars.id)',
        '=string.Concat(vars.base, "/x/", vars.id)',
        f'="{BASE}/x/{{id}}".Replace("{{id}}", vars.id)',
        '=vars.pattern.Replace("{id}", vars.id)',
        '=vars.unset ?? bindings.base + "/x/" + vars.id',
        '=(vars.unset ?? vars.base) + "/x/" + vars.id',
        "=vars.slashed + vars.id",
        "=(vars.slashed + vars.id)",
        '=vars.slashed.TrimEnd("/") + "/" + vars.id',
        f"=js:'{BASE}/x/' + vars.id",
        "=js:`${bindings.base}/x/${vars.id}`",
        "=js:`${vars.base}/x/${encodeURIComponent(vars.id)}`",
        f'=js:"{BASE}/x/" + encodeURIComponent(vars.id)',
        '=js:[bindings.base, "x", vars.id].join("/")',
        '=js:[vars.base, "x", vars.id].join("/")',
        '=js:[vars.base, "x", encodeURIComponent(vars.id)].join("/")',
        '=js:[vars.base, encodeURIComponent("x"), vars.id].join("/")',
        '=js:vars.id.includes("f g") ? bindings.base + "/x/" + vars.id : vars.unset ? "a" : "b"',
        "=js:bindings.base + /* it's + */ `/x/${vars.unset ? `${1}` : vars.id}`",
        "=js:(vars.slashed + vars.id)",
        '=bindings.base + (vars.unset ?? "/x/") + vars.id',
        '=string.Format("{0}{1}{2}", bindings.base, bindings.path, vars.id)',
        '=js:const root = bindings.base; root + "/x/" + vars.id',
    ],
)
def test_data_spliced_into_a_url_is_encoded_once(expression):
    variables = {"id": AWKWARD, "base": BASE, "slashed": f"{BASE}/x/", "pattern": BASE + "/x/{id}"}
    assert url_of(expression, **variables) == f"{BASE}/x/{ENCODED}"


def test_whole_address_is_taken_as_it_is():
    address = f"{BASE}/a%20b?next=2&size=5"
    assert (
        url_of(address)
        == url_of("=vars.next", next=address)
        == url_of("=vars.next ?? bindings.base", next=address)
        == address
    )


def test_address_picked_out_of_data_is_taken_as_it_is():
    links = [{"rel": "next page", "href": f"{BASE}/?page=2"}]
    assert url_of('=js:vars.links.find(link => link.rel == "next page").href', links=links) == f"{BASE}/?page=2"


def test_numbers_are_added_before_they_are_spliced():
    assert url_of('="http://127.0.0.1:" + vars.port + "/?page=" + (vars.n + 1)', port=9, n=1) == f"{BASE}/?page=2"


@pytest.mark.parametrize("prefix", ["=", "=js:"])
def test_a_sum_in_a_branch_is_a_sum(prefix):
    assert url_of(prefix + 'bindings.base + "/" + (vars.n > 0 ? vars.n + 1 : 0)', n=1) == f"{BASE}/2"


def test_a_format_keeps_its_styles_and_braces():
    assert url_of('=string.Format("{0}/{1:D3}?{{a}}", bindings.base, vars.n)', n=7) == f"{BASE}/007?{{a}}"


def test_address_given_as_a_parameter_is_data():
    assert (
        url_of('=bindings.base + "/?back=" + vars.u', u=f"{BASE}/?a&b")
        == f"{BASE}/?back=http%3A%2F%2F127.0.0.1%3A9%2F%3Fa%26b"
    )


@pytest.mark.parametrize(
    ("expression", "value", "reason"),
    [
        ('=bindings.base + "/x/" + vars.id + "/pay"', "..", "another path"),
        ('=bindings.base + "/x/" + vars.id', None, "another path"),
        ("=bindings.base + vars.id", "0", "change the host's name"),
        ('=js:[bindings.base, "x", vars.id, "pay"].join("/")', "..", "another path"),
        ('=js:[bindings.base, vars.id].join("")', "0", "change the host's name"),
        ('=js:[bindings.base, vars.id == "a b" ? "x" : "y"].join("/")', "a b", "Join the parts with +"),
        ("=vars.id", "ledger/x", "must begin with http"),
        ("=vars.id", f"{BASE}/a\r\nb", "no line break"),
    ],
)
def test_data_that_would_change_where_the_request_goes_is_refused(expression, value, reason):
    run = run_of({"url": expression}, id=value)
    assert reason in run.error
    assert run.served == []


@pytest.mark.parametrize("headers", [{"X-Ref": "=vars.text"}, "=js:({[vars.text]: 1})"])
def test_line_break_in_a_header_is_refused(headers):
    run = run_of({"url": BASE, "headers": headers}, text="a\r\nX-Other: 1")
    assert "line break" in run.error
    assert run.served == []


def test_request_carries_headers_query_and_body():
    context = {"method": "post", "url": BASE, "headers": '{"X-N": "=vars.n", "X-None": "=vars.unset"}'}
    run = run_of(context | {"parameters": '{"q": "=vars.text"}', "body": '{"t": "=vars.text"}'}, n=5, text='"&')
    (call,) = run.requested(HttpCall)
    assert (call.method, call.headers, call.query, call.body) == ("POST", {"X-N": "5"}, {"q": '"&'}, {"t": '"&'})


def test_unified_request_is_read_from_its_body_row():
    body = {"method": "PUT", "url": '=bindings.base + "/x/" + vars.id', "query": {"a": 1}, "body": {"b": 2}}
    run = run_of(
        {"method": "POST", "path": "/http-request"}, type="Intsvc.UnifiedHttpRequest", inputs={"body": body}, id="/"
    )
    (call,) = run.requested(HttpCall)
    assert (call.method, call.url, call.query, call.body) == ("PUT", f"{BASE}/x/%2F", {"a": 1}, {"b": 2})


def test_reply_is_read_in_every_spelling():
    outputs = {"a": "=result.statusCode", "b": "=response.code", "c": "=body.n", "e": "=response.body.n"}
    run = run_of({"url": BASE}, outputs=outputs, reply={"statusCode": 201, "headers": {}, "body": {"n": 1}})
    assert run.variables == {"a": 201, "b": 201, "c": 1, "e": 1}
