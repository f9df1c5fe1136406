"""Find items, in one queue by a filter or in all by their reference, and export them."""

from starlette.responses import Response

from maestro_queues.console.action_forms import FORMS
from maestro_queues.console.downloads import download, export_format
from maestro_queues.console.filtering import filter_pairs, item_filter
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Invalid
from maestro_queues.operations.export import export_items
from maestro_queues.operations.filters import ItemConditions, ItemFilter
from maestro_queues.operations.forms import form_fields
from maestro_queues.operations.search import Page, count_items, search_items
from maestro_queues.queues.item import Item

pages = Pages()

_PAGE = 50


@pages.get("/queues/{queue}/items")
def items_page(visit: Visit) -> Response:
    found, total, error = Page[Item](items=[], next_cursor=None), None, None
    with visit.read() as tx:
        queue = visit.queue(tx)
        try:
            wanted, before = item_filter(visit, tx), visit.number("before")
            found = search_items(tx, wanted, cursor=before, limit=_PAGE, newest_first=True, reveal=visit.reveal)
        except Invalid as refusal:
            error = refusal
        else:
            if found.next_cursor is None and before is None:
                total = len(found.items)
            elif not wanted.reads_every_item:
                # Those three mean reading every item. They are counted when an action asks for it.
                total = count_items(tx, wanted, reveal=visit.reveal)
    return visit.page(
        "items.html",
        error=error,
        queue=queue,
        items=found.items,
        total=total,
        pairs=filter_pairs(visit),
        forms=FORMS,
        conditions=form_fields(ItemConditions),
        more=found.next_cursor and visit.next_page(before=found.next_cursor),
    )


@pages.get("/queues/{queue}/export")
def export(visit: Visit) -> Response:
    with visit.read() as tx:
        wanted = item_filter(visit, tx)
    form = export_format(visit)
    return download(export_items(visit.workspace.database, wanted, form, reveal=visit.reveal), "items", form)


@pages.get("/find")
def find(visit: Visit) -> Response:
    """By index only, so that it answers at once however large the queues are."""
    text = visit.text("q")
    filters = [ItemFilter(queue_ids=visit.queue_ids).but(reference=text)]
    if (digits := text.removeprefix("#")).isascii() and digits.isdigit() and len(digits) <= 18:
        filters.append(ItemFilter(queue_ids=visit.queue_ids).but(id=(int(digits),)))
    with visit.read() as tx:
        results = [search_items(tx, each, newest_first=True, reveal=visit.reveal) for each in filters]
    items = list({item.id: item for result in results for item in result.items}.values())
    if len({item.key for item in items}) == 1:
        return visit.redirect(f"/items/{items[0].id}")
    return visit.page("find.html", items=items, text=text, cut=results[0].next_cursor is not None)
