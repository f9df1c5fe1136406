"""The same request, as a user of each entry point makes it. All drivers answer in the same terms, or raise Refused."""

import io
import json
import re
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cache

from maestro_queues.cli.commands import add
from maestro_queues.cli.commands.logs import CONDITIONS
from maestro_queues.cli.item_actions import ACTION_OPTIONS, SAMPLE_OPTIONS
from maestro_queues.cli.main import load_command
from maestro_queues.cli.selecting import FILTERS
from maestro_queues.console.wording import in_console_words
from maestro_queues.errors import MaestroError
from tests.console.visitor import csrf, page, submit

QUEUE = "claims"
ROWS = b"number,amount\nN-1,5\nN-2,7\n"


class Refused(Exception):
    pass


class CommandLine:
    def __init__(self, shop):
        workspace = shop.maestro.workspace
        self.folder = workspace.project.root
        self.place = ["--project", str(self.folder), "--database", str(workspace.database.url)]

    def run(self, name, *words):
        output = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        with redirect_stdout(output), redirect_stderr(io.StringIO()):
            try:
                _command(name).main([*map(str, words), *self.place], standalone_mode=False)
            except MaestroError as error:
                raise Refused(str(error)) from None
        printed = output.buffer.getvalue().decode()
        return json.loads(printed) if "--json" in words else printed

    def find(self, conditions):
        return sorted(
            item["id"] for item in self.run("items", "list", QUEUE, *self._words(FILTERS, conditions), "--json")
        )

    def act(self, action, values, conditions):
        ids = conditions.get("id", ())
        filters = self._words(FILTERS, {name: value for name, value in conditions.items() if name != "id"})
        own = self._words(ACTION_OPTIONS[action], values)
        report = self.run("items", action, *ids, "--queue", QUEUE, *filters, *own, "--yes", "--json")
        return _per_item(report)

    def logs(self, conditions):
        return _entries(self.run("logs", QUEUE, *self._words(CONDITIONS, conditions), "--format", "jsonl"))

    def delete_queue(self, name):
        self.run("queues", "delete", name, "--yes")

    def release(self, reference):
        self.run("queues", "release", QUEUE, reference)

    def pause(self, reason):
        self.run("queues", "pause", QUEUE, "--reason", reason)

    def sample(self, pace):
        self.run("items", "retry", "--queue", QUEUE, *self._words(SAMPLE_OPTIONS, {"sample": 5} | pace), "--yes")

    def upload(self, options):
        (self.folder / "rows.csv").write_bytes(ROWS)
        with chdir(self.folder):
            self.run("add", "busy", "rows.csv", *self._words(add.OPTIONS, options))

    def _words(self, options, values):
        fields, words = {field.name: field for field in options.fields()}, []
        for name, value in values.items():
            option = options.option(field := fields[name])
            if "/" in option:
                words.append(dict(zip(field.choices or (True, False), option.split("/"), strict=True))[value])
            elif field.kind == "switch":
                words += [option] * value
            elif name == "payload":
                (file := self.folder / "payload.json").write_text(json.dumps(value))
                words += [option, file]
            elif field.kind == "assignments":
                words += [f"{option}={path}={json.dumps(each)}" for path, each in value.items()]
            elif field.kind in ("object", "value"):
                words.append(f"{option}={json.dumps(value)}")
            else:
                words += [f"{option}={each}" for each in (value if isinstance(value, list) else [value])]
        return words


class Api:
    def __init__(self, shop):
        self.client = shop.served.client("admin")

    def call(self, method, path, **content):
        response = self.client.request(method, path, **content)
        if response.is_error:
            assert response.status_code < 500, response.text
            raise Refused(response.json()["error"]["message"])
        return (
            response.json()
            if response.headers.get("content-type") == "application/json" and response.content
            else response.text
        )

    def find(self, conditions):
        return sorted(item["id"] for item in self.call("GET", f"/queues/{QUEUE}/items", params=conditions)["items"])

    def act(self, action, values, conditions):
        body = {"filter": conditions, "do": {"action": action, **values}}
        preview = self.call("POST", f"/queues/{QUEUE}/actions/preview", json=body)
        return _per_item(self.call("POST", f"/queues/{QUEUE}/actions", json=body | {"as_of": preview["as_of"]}))

    def logs(self, conditions):
        return _entries(self.call("GET", "/logs/export", params=conditions | {"queue": QUEUE, "format": "jsonl"}))

    def delete_queue(self, name):
        self.call("DELETE", f"/queues/{name}", params={"items": self.call("GET", f"/queues/{name}/deletion")["items"]})

    def release(self, reference):
        self.call("POST", f"/queues/{QUEUE}/references/release", json={"reference": reference})

    def pause(self, reason):
        self.call("POST", f"/queues/{QUEUE}/pause", json={"reason": reason})

    def sample(self, pace):
        self.call("POST", f"/queues/{QUEUE}/sample-retries", json={"filter": {}, **pace})

    def upload(self, options):
        self.call("POST", "/queues/busy/uploads", params=options, files={"file": ("rows.csv", ROWS)})


class Console:
    def __init__(self, shop):
        self.client = shop.client("admin")

    def get(self, path, **query):
        return _unless_refused(self.client.get(path, params=query))

    def press(self, shown, button=None, **fields):
        """Only fields that the page really has can be filled in."""
        assert set(fields) <= set(page(shown).xpath("//main//form//@name")), "The form lacks a field."
        button = button or page(shown).xpath("normalize-space(//main//form[@method='post']//button)")
        return _unless_refused(submit(self.client, shown, button, **fields))

    def find(self, conditions):
        shown = self.get(f"/queues/{QUEUE}/items", **conditions)
        assert set(conditions) <= set(page(shown).xpath("//form[@role='search']//@name")), "The filter lacks a field."
        return sorted(_linked_item(row) for row in page(shown).xpath("//tbody/tr"))

    def act(self, action, values, conditions):
        form = "fix" if action == "retry" and "payload" in values else action
        shown = self.get(f"/queues/{QUEUE}/actions", **conditions, action=form)
        if "Nothing to do" in shown.text:
            return {}
        fields = {}
        for name, value in values.items():
            if name == "set":
                ((path, new),) = value.items()
                fields |= {"do.set.path": path, "do.set.value": json.dumps(new)}
            else:
                fields[f"do.{name}"] = value if isinstance(value, str) else json.dumps(value)
        done = self.press(shown, **fields)
        if page(done).xpath("//*[@id='changes']"):
            done = self.press(done)
        if done.url.path.startswith("/items/"):
            return {conditions["id"][0]: None}
        results = {}
        for section in page(done).xpath("//main//section"):
            refused = section.xpath("string(.//h2)") == "Refused"
            results |= {_linked_item(row): row[1].text_content() if refused else None for row in section.iter("tr")}
        return results

    def logs(self, conditions):
        query = {name.removesuffix("_id"): value for name, value in conditions.items()}
        return _entries(self.get("/logs/export", **query, queue=QUEUE, format="jsonl").text)

    def delete_queue(self, name):
        self.press(self.get(f"/queues/{name}/delete"))

    def release(self, reference):
        self.press(self.get(f"/queues/{QUEUE}/release"), **{"do.reference": reference})

    def pause(self, reason):
        self.press(self.get(f"/queues/{QUEUE}"), "Pause the queue", reason=reason)

    def sample(self, pace):
        self.press(self.get(f"/queues/{QUEUE}/actions", action="sample"), **{f"do.{name}": pace[name] for name in pace})

    def upload(self, options):
        form = {"csrf": csrf(self.client), "queue": "busy", "step": "add", **options}
        form["reference_column"] = form.pop("column").partition("=")[2]
        _unless_refused(self.client.post("/upload", data=form, files={"file": ("rows.csv", ROWS)}))


_command = cache(load_command)


def _entries(lines):
    return [json.loads(line) for line in lines.splitlines()]


def _per_item(report):
    return {each["item_id"]: _cure(each["error"]) for each in report["items"]}


def _linked_item(row):
    return int(re.fullmatch(r"/items/(\d+)", row.xpath(".//a/@href")[0])[1])


def _cure(error):
    """Where the others name a command, the console names its button."""
    return error and in_console_words(error)


def _unless_refused(response):
    if response.is_error:
        assert response.status_code < 500, response.text
        raise Refused(page(response).xpath("normalize-space(//main//*[@role='alert'])"))
    return response
