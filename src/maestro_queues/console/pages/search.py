"""Find items, in one queue by a filter or in all by their reference, and export them."""

import re

from starlette.responses import Response

from maestro_queues.console.action_forms import FORMS
from maestro_queues.console.downloads import download
from maestro_queues.console.filtering import filter_pairs, item_conditions
from maestro_queues.console.links import address
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Invalid
from maestro_queues.operations.commands.instances import ListInstances
from maestro_queues.operations.commands.items import CountItems, ExportItems, ItemPage, ListItems
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.forms import form_fields

pages = Pages()

_PAGE = 50
_READ_TO_COUNT = 1000


@pages.get("/queues/{queue}/items")
def items_page(visit: Visit) -> Response:
    queue, found, total, error = visit.queue(), ItemPage(items=[], next_cursor=None), None, None
    try:
        found = visit.run(
            ListItems, cursor=visit.given("before"), limit=_PAGE, newest_first=True, **item_conditions(visit).given()
        )
    except Invalid as refusal:
        error = refusal
    else:
        if found.next_cursor is None and not visit.text("before"):
            total = len(found.items)
        elif visit.text("count") or _is_quick_to_count(visit):
            total = visit.run(CountItems, **item_conditions(visit).given())
    return visit.page(
        "items.html",
        error=error,
        queue=queue,
        items=found.items,
        total=total,
        pairs=filter_pairs(visit),
        forms=FORMS,
        conditions=form_fields(ItemConditions),
        count_address=visit.next_page(count=1),
        more=found.next_cursor and visit.next_page(before=found.next_cursor),
    )


def _is_quick_to_count(visit: Visit) -> bool:
    wanted = item_conditions(visit)
    if not wanted.reads_every_item:
        return True
    indexed = {name: value for name, value in wanted.given().items() if name not in ("text", "field")}
    return visit.run(CountItems, **indexed) <= _READ_TO_COUNT


@pages.get("/queues/{queue}/export")
def export(visit: Visit) -> Response:
    return download(visit.run(ExportItems, format=visit.given("format"), **item_conditions(visit).given()))


@pages.get("/find")
def find(visit: Visit) -> Response:
    """Items by index only, so that it answers at once however large the queues are. Failing that, an instance."""
    text = visit.text("q")
    filters = [{"reference": text}] if text else []
    if re.fullmatch(r"#?[1-9][0-9]{0,17}", text):
        filters.append({"id": text.removeprefix("#")})
    results = [visit.run(ListItems, newest_first=True, **each) for each in filters]
    items = list({item.id: item for result in results for item in result.items}.values())
    if len({item.key for item in items}) == 1:
        return visit.redirect(f"/items/{items[0].id}")
    if not items and re.fullmatch(r"[0-9a-fA-F-]{8,36}", text):
        instances = visit.run(ListInstances, id_prefix=text, limit=2).instances
        if len(instances) == 1:
            return visit.redirect(f"/instances/{instances[0].id}")
        if instances:
            return visit.redirect(address("/instances", id_prefix=text))
    return visit.page("find.html", items=items, text=text, cut=any(result.next_cursor for result in results))
