"""Every request that the application can be asked, found from its routes, its OpenAPI document and its pages."""

import re
from dataclasses import dataclass, field
from itertools import product
from urllib.parse import urljoin

from sqlalchemy import select

from maestro_queues.api.reference import sample
from tests.access.planted import GUARDED, OPEN
from tests.api.test_every_route import routes_of
from tests.console.visitor import csrf, page, sign_in
from tests.schema import whole_schema

_TABLES = {
    "item_id": "items",
    "queue_id": "queues",
    "instance_id": "instances",
    "task_id": "waits",
    "dispatch_id": "dispatches",
    "comment_id": "comments",
    "attachment_id": "attachments",
    "sample_retry_id": "sample_retries",
}
# The last is a near miss, which invites a "Did you mean".
_QUEUES = [GUARDED, OPEN, GUARDED[:-1]]
_ODATA_SEARCHES = ("{name} eq '{guess}'", "contains({name},'{guess}')", "endswith({name},'{guess}')")


@dataclass(frozen=True)
class Request:
    method: str
    address: str
    content: dict = field(default_factory=dict)
    """Further arguments for httpx."""


class Walker:
    """One token, used as a bearer and in a signed-in browser."""

    def __init__(self, site, role, queues=None):
        self.site, self.document = site, site.app.openapi()
        self.api, self.browser = site.client(role, queues, prefix=""), site.client(None, prefix="")
        sign_in(self.browser, self.api.headers["authorization"].removeprefix("Bearer "))
        self.routes = [route for route in routes_of(site.app.routes) if not re.match("/sign-|/static", route.path)]
        self.forms = {}
        """Those of the pages seen so far, by method and address."""
        tables = whole_schema().tables
        with site.workspace.database.read() as tx:
            self.values = {name: tx.execute(select(tables[of].c.id)).scalars().all() for name, of in _TABLES.items()}
            self.values["task_id"] += tx.execute(select(tables["closed_tasks"].c.id)).scalars().all()
        self.values |= {"queue": _QUEUES, "dispatcher": list(site.workspace.project.settings.dispatchers)}

    def send(self, request):
        client = self.api if request.address.startswith(("/api/", "/odata/", "/metrics")) else self.browser
        return client.request(request.method, request.address, follow_redirects=True, **request.content)

    def reads(self):
        """Each GET with every id and every choice of its query, and then every link of every page."""
        pending = [
            Request("GET", path + query)
            for route in self.routes
            if route.method == "GET"
            for path, query in product(self._paths(route), ["", *self._choices(route)])
        ]
        seen = set()
        for request in pending:
            # One link stands for those that differ from it only in the value of a condition.
            kind = re.sub(r"\b(state|status|window|level|priority|as_of|back)=[^&]*", r"\1", request.address)
            if kind not in seen:
                seen.add(kind)
                yield request, (answer := self.send(request))
                if answer.headers.get("content-type", "").startswith("text/html"):
                    pending += self._learn_from(answer)

    def writes(self):
        """Each route that is not a GET, with every id and every kind of body. Call `reads` first, for the forms."""
        token = {"csrf": csrf(self.browser, "/tasks")}
        for route in self.routes:
            for path in self._paths(route) if route.method != "GET" else ():
                for content in self._bodies(route) if route.is_api else [{"data": token}]:
                    yield Request(route.method, path, content)
        for (method, address, _), values in list(self.forms.items()):
            if method == "POST" and address != "/sign-out":
                yield Request(method, address, {"data": values})

    def searches(self, guess):
        """The guess as a queue's name, in each text parameter of each list, and in each OData property."""
        for route in self.routes:
            if route.method == "GET" and re.findall(r"{\w+}", route.path) == ["{queue}"]:
                yield Request("GET", route.path.format(queue=guess))
            names = [each["name"] for each in self._query(route) if _takes_text(each["schema"])]
            for path in self._paths(route) if route.method == "GET" and "_id}" not in route.path else ():
                for name, text in product(names, (guess, f"memo=to {guess}", f"iban={guess}")):
                    if text == guess or name == "field":
                        yield Request("GET", path, {"params": {name: text}})
                if route.path.startswith("/odata/"):
                    for name, search in product(self._text_properties(path), _ODATA_SEARCHES):
                        for within in ("", f"QueueName eq '{OPEN}' and ") if name.endswith("Data") else [""]:
                            wanted = within + search.format(name=name, guess=guess)
                            yield Request("GET", path, {"params": {"$filter": wanted, "$count": "true"}})
        typed = {(address, name) for method, address, names in self.forms if method == "GET" for name in names}
        for address, name in sorted(typed):
            yield Request("GET", address, {"params": {name: guess}})

    def _paths(self, route):
        """A parameter that is not known here is tried with everything that names anything."""
        anything = list(dict.fromkeys(value for values in self.values.values() for value in values))
        names = re.findall(r"{(\w+)}", route.path)
        choices = product(*(self.values.get(name, anything) for name in names))
        return [route.path.format(**dict(zip(names, each, strict=True))) for each in choices]

    def _operation(self, route):
        return self.document["paths"].get(route.path, {}).get(route.method.lower(), {})

    def _query(self, route):
        return [each for each in self._operation(route).get("parameters", ()) if each["in"] == "query"]

    def _choices(self, route):
        for parameter in self._query(route):
            for value in self._resolved(parameter["schema"]).get("enum", ()):
                yield f"?{parameter['name']}={value}"

    def _resolved(self, schema):
        return self.document["components"]["schemas"][schema["$ref"].split("/")[-1]] if "$ref" in schema else schema

    def _text_properties(self, path):
        records = self.api.get(path.removesuffix("/$count")).json().get("value", ())
        return sorted({name for record in records for name, value in record.items() if isinstance(value, str)})

    def _learn_from(self, answer):
        tree, here = page(answer), answer.url.raw_path.decode()
        for form in tree.forms:
            address = urljoin(here, form.action or answer.url.path)
            typed = tuple(form.xpath(".//input[not(@type) or @type='text' or @type='search']/@name"))
            values = dict(form.form_values())
            values |= {name: "1" for name in form.xpath(".//*[@required]/@name") if not values.get(name)}
            for button in form.xpath(".//button"):
                sent = values | ({button.get("name"): button.get("value")} if button.get("name") else {})
                self.forms[form.method, address, typed if form.method == "GET" else str(sent)] = sent
        links = (link for link in tree.xpath("//a/@href") if not link.startswith("#"))
        return [Request("GET", urljoin(here, link)) for link in links]

    def _bodies(self, route):
        if route.path.startswith("/odata/"):
            return [{"json": body} for body in self._odata_bodies(route)]
        content = self._operation(route).get("requestBody", {}).get("content", {})
        if "application/json" in content:
            return [{"json": body} for body in self._samples(content["application/json"]["schema"])]
        return [{"files": {"file": ("a.csv", b"reference\nnew\n")}} if "multipart/form-data" in content else {}]

    def _samples(self, schema):
        """One for each alternative, such as each action."""
        schema, schemas = self._resolved(schema), self.document["components"]["schemas"]
        if options := schema.get("oneOf"):
            return [body for option in options for body in self._samples(option)]
        body = sample(schema, schemas)
        if isinstance(body, dict):
            body |= {"as_of": self.site.now().isoformat()} if "as_of" in body else {}
            body |= {"filter": {}} if "filter" in body else {}
        for name, inner in schema.get("properties", {}).items():
            if "oneOf" in self._resolved(inner):
                return [body | {name: each} for each in self._samples(inner)]
        return [body]

    def _odata_bodies(self, route):
        """Orchestrator's protocol ignores fields that it does not know, so one body serves every route."""
        for turn in [None] if "{" in route.path else range(len(self.values["item_id"])):
            item_id, named = self.values["item_id"][turn or 0], {"Name": _QUEUES[(turn or 0) % 3], "Reference": "new"}
            yield {
                "itemData": named,
                "transactionData": named,
                "transactionResult": {"IsSuccessful": True},
                "queueName": named["Name"],
                "commitType": "AllOrNothing",
                "queueItems": [{"Id": item_id}],
                "progress": "x",
                "status": "Retried",
                "QueueItemId": item_id,
                "Text": "x",
                "Priority": "Low",
            }


def _takes_text(schema):
    options = schema.get("anyOf", [schema])
    return any("enum" not in each and each.get("items", each).get("type") == "string" for each in options)
