"""What came of each alert, sending some again, and trying the targets."""

from typing import get_args

from starlette.responses import Response

from maestro_queues.console.once import run_once
from maestro_queues.console.rendering import counted
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations.commands.alerts import ListAlerts, ResendAlerts, TargetTrial, TryAlertTargets
from maestro_queues.operations.fields import LONGEST_PAGE
from maestro_queues.project.settings import AlertEvent
from maestro_queues.runtime.outbox import AlertStatus

pages = Pages()


@pages.get("/alerts")
def alerts_page(visit: Visit, trials: list[TargetTrial] | None = None) -> Response:
    wanted = {name: visit.given(name) for name in ("status", "event", "queue", "target")}
    found = visit.run(ListAlerts, cursor=visit.given("before"), **wanted)
    return visit.page(
        "alerts.html",
        alerts=found.alerts,
        items=visit.items_by_id(each.subject_id for each in found.alerts if each.event.startswith("item.")),
        trials=trials,
        targets=list(visit.workspace.project.settings.alert_targets),
        statuses=get_args(AlertStatus),
        events=get_args(AlertEvent),
        pairs=[(name, value) for name, value in wanted.items() if value and name != "status"],
        more=found.next_cursor and visit.next_page(before=found.next_cursor),
    )


@pages.get("/alerts/resend", ResendAlerts.right)
def resend_page(visit: Visit) -> Response:
    wanted = {name: visit.given(name) for name in ("event", "queue", "target")}
    found = [visit.run(ListAlerts, status=each, limit=LONGEST_PAGE, **wanted) for each in ("given_up", "pending")]
    undelivered = [alert for page in found for alert in page.alerts]
    return visit.page(
        "resend.html",
        alerts=undelivered[:LONGEST_PAGE],
        is_cut=len(undelivered) > LONGEST_PAGE or any(page.next_cursor for page in found),
        pairs=[(name, value) for name, value in wanted.items() if value],
    )


@pages.post("/alerts/resend", ResendAlerts.right)
def resend(visit: Visit) -> Response:
    command = visit.parse(ResendAlerts, ids=visit.text("ids").split())
    return run_once(visit, command, lambda resent: ("/alerts", f"Made {counted(resent.count, 'alert')} due now."))


@pages.post("/alerts", TryAlertTargets.right)
def try_targets(visit: Visit) -> Response:
    return alerts_page(visit, visit.run(TryAlertTargets))
