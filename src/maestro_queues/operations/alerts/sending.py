"""One pass over a target's due alerts. No transaction is open while a receiver is waited for."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import Row

from maestro_queues.access.deciders import assignees_by_mail
from maestro_queues.access.principal import MASKED
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.operations.alerts.contents import data_of, subject_of
from maestro_queues.operations.alerts.failure import NotDelivered
from maestro_queues.operations.alerts.messages import Message, gathered
from maestro_queues.operations.caller import Caller
from maestro_queues.runtime.human_tasks import TaskRecord, get_task
from maestro_queues.runtime.outbox import TAKEN_FOR, Outbox
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.transaction import Transaction

logger = logging.getLogger(__name__)

_WEBHOOKS_AT_ONCE = 100
_IN_ONE_MESSAGE = {"item": 10_000, "task": 500, "queue": 500, "dispatch": 20}
_LONGEST_GAP = timedelta(hours=1)
_FLOOD_WINDOW = timedelta(hours=4)
_USUAL_RECIPIENTS = ""


class Sender:
    """Making one reads the target's secrets and checks them."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.name = name
        self._workspace, self._settings = workspace, workspace.project.settings.alert_targets[name]
        self._caller = Caller(workspace=workspace, principal=MASKED)
        self._outbox = Outbox(workspace.project.name, name)
        self._last_warning = ""

    def send_due(self, final: datetime | None = None) -> int:
        """Returns how many it took. With `final`, it takes what was due by then, and does not wait to gather more."""
        raise NotImplementedError

    def send_test(self) -> None:
        raise NotImplementedError

    def _warn(self, failure: NotDelivered) -> None:
        if str(failure) != self._last_warning:
            logger.warning("An alert did not reach %s, and will be tried again. %s", self.name, failure)
        self._last_warning = str(failure)


def sender_for(workspace: Workspace, name: str) -> Sender:
    is_webhook = workspace.project.settings.alert_targets[name].webhook is not None
    return (WebhookSender if is_webhook else MessageSender)(workspace, name)


class WebhookSender(Sender):
    def __init__(self, workspace: Workspace, name: str) -> None:
        from maestro_queues.operations.alerts.webhook import Webhook

        super().__init__(workspace, name)
        assert self._settings.webhook is not None and self._settings.secret is not None
        self._webhook = Webhook(name, self._settings.webhook, self._settings.secret, workspace.project.root)

    def send_test(self) -> None:
        with self._webhook.connect() as client:
            data = {"project": self._workspace.project.name}
            self._webhook.post(client, f"msg_{uuid4().hex}", "alert.test", datetime.now(UTC), data)

    def send_due(self, final: datetime | None = None) -> int:
        database, outbox = self._workspace.database, self._outbox
        with database.read() as tx:
            if not outbox.has_due(tx, final or tx.now):
                return 0
        with database.write() as tx:
            alerts = outbox.take(tx, final or tx.now, _WEBHOOKS_AT_ONCE)
        sent, failures = self._post(alerts)
        with database.write() as tx:
            outbox.end(tx, sent)
            outbox.give_back(tx, alerts[len(sent) + len(failures) :])
            for alert_id, failure in failures.items():
                outbox.fail(tx, [alert_id], str(failure), target_is_down=failure.target_is_down)
        return len(alerts)

    def _post(self, alerts: Sequence[Row[Any]]) -> tuple[list[int], dict[int, NotDelivered]]:
        """Stops if the receiver is down, and well before another sender may take the rest."""
        sent, failures, stop_at = [], {}, time.monotonic() + TAKEN_FOR.total_seconds() / 4
        with self._caller.read() as context:
            contents = data_of(context, alerts)
        with self._webhook.connect() as client:
            for alert, data in zip(alerts, contents, strict=True):
                try:
                    self._webhook.post(client, alert.key, alert.event, alert.created_at, data)
                    sent.append(alert.id)
                except NotDelivered as failure:
                    self._warn(failure)
                    failures[alert.id] = failure
                    if failure.target_is_down:
                        break
                if time.monotonic() > stop_at:
                    break
        return sent, failures


class MessageSender(Sender):
    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace, name)
        try:
            from maestro_queues.operations.alerts.notifier import Notifier
        except ModuleNotFoundError as error:
            raise Invalid(f"The alert '{name}' needs Apprise: pip install 'maestro-queues[notify]'") from error
        self._notifier = Notifier(name, self._settings, workspace.project.root)

    def send_test(self) -> None:
        body = f"Alerts will arrive here for: {', '.join(self._settings.on)}."
        self._notifier.send(Message(f"[{self._workspace.project.name}] A test of alerts", body))

    def send_due(self, final: datetime | None = None) -> int:
        database, taken = self._workspace.database, 0
        with database.read() as tx:
            due = self._outbox.oldest_due(tx, final or tx.now)
            events = [event for event, oldest in due.items() if final or self._has_gathered(tx, event, oldest)]
        for event in events:
            with database.write() as tx:
                alerts = self._outbox.take(tx, final or tx.now, _IN_ONE_MESSAGE[subject_of(event)], event)
            if alerts:
                self._send(alerts)
            taken += len(alerts)
        return taken

    def _has_gathered(self, tx: Transaction, event: str, oldest: datetime) -> bool:
        """While an event of items keeps coming, each message waits four times as long as the one before."""
        gather = self._settings.gather
        if tx.now < oldest + gather:
            return False
        if subject_of(event) != "item":
            return True
        earlier = self._outbox.sendings_since(tx, event, tx.now - _FLOOD_WINDOW)
        return not earlier or tx.now >= earlier[-1] + min(gather * 4 ** min(len(earlier), 6), _LONGEST_GAP)

    def _send(self, alerts: Sequence[Row[Any]]) -> None:
        recipients = self._recipients(alerts)
        failures: dict[int, str] = {}
        reached = {alert.id: set(alert.reached or ()) for alert in alerts}
        for address, theirs in recipients.items():
            if not (news := [alert for alert in theirs if address not in reached[alert.id]]):
                continue
            try:
                message = gathered(self._caller, news, with_results=self._settings.attach_results)
                self._notifier.send(message, to=address or None)
            except NotDelivered as failure:
                self._warn(failure)
                failures |= {alert.id: str(failure) for alert in news}
            else:
                for alert in news:
                    reached[alert.id].add(address)
        wanted = {alert.id for theirs in recipients.values() for alert in theirs}
        with self._workspace.database.write() as tx:
            self._outbox.end(tx, wanted - failures.keys())
            self._outbox.end(tx, reached.keys() - wanted, "skipped")
            # One bad address must not make the others' mail repeat.
            for alert_id in filter(reached.get, failures):
                self._outbox.note_reached(tx, alert_id, reached[alert_id])
            for error in set(failures.values()):
                self._outbox.fail(tx, [each for each in failures if failures[each] == error], error)

    def _recipients(self, alerts: Sequence[Row[Any]]) -> dict[str, list[Row[Any]]]:
        """Nobody is asked to decide a task that has closed meanwhile."""
        if alerts[0].event != "task.opened":
            return {_USUAL_RECIPIENTS: list(alerts)}
        with self._workspace.database.read() as tx:
            tasks = [task for alert in alerts if (task := _open_task(tx, alert.subject_id))]
            settings = self._workspace.project.settings
            by_mail = assignees_by_mail(tx, settings, tasks) if self._settings.to_assignee else {}
        alert_of = {alert.subject_id: alert for alert in alerts}
        recipients = defaultdict(list, {to: [alert_of[task.id] for task in theirs] for to, theirs in by_mail.items()})
        addressed = {task.id for theirs in by_mail.values() for task in theirs}
        for task in tasks:
            if task.id not in addressed:
                recipients[_USUAL_RECIPIENTS].append(alert_of[task.id])
        return recipients


def _open_task(tx: Transaction, task_id: int) -> TaskRecord | None:
    try:
        task = get_task(tx, task_id)
    except NotFound:
        return None
    return task if task.status == "open" else None
