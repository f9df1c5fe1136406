"""Hand a message to Apprise, which is an extra."""

from pathlib import Path
from typing import Any

from apprise import Apprise, NotifyFormat
from apprise.attachment.memory import AttachMemory
from apprise.plugins.email import NotifyEmail

from maestro_queues.errors import Invalid
from maestro_queues.operations.alerts.failure import NotDelivered
from maestro_queues.operations.alerts.messages import Message
from maestro_queues.operations.export import MEDIA_TYPES
from maestro_queues.project.redaction import Redactor
from maestro_queues.project.settings import AlertSettings


class Notifier:
    def __init__(self, name: str, settings: AlertSettings, root: Path) -> None:
        assert settings.notify is not None
        setting = f"The alert '{name}'"
        self._url = settings.notify.read(root, setting).strip()
        if (service := Apprise.instantiate(self._url)) is None:
            raise Invalid(f"{setting}: `notify` does not lead to one Apprise URL, such as mailtos://HOST?to=ADDRESS.")
        if settings.to_assignee and not isinstance(service, NotifyEmail):
            raise Invalid(f"{setting}: `to_assignee` needs a mail URL, which begins with mailto:// or mailtos://.")
        if settings.attach_results and not service.attachment_support:
            raise Invalid(f"{setting}: {service.service_name} takes no files, so it cannot have `attach_results`.")
        self._redactor = Redactor([self._url, service.password or ""])

    def send(self, message: Message, to: str | None = None) -> None:
        """`to` is a mail address, which takes the place of all the URL's own."""
        service: Any = Apprise.instantiate(self._url)
        if to is not None:
            service.targets, service.cc, service.bcc = [(False, to)], set(), set()
        files = [
            AttachMemory(content, name, MEDIA_TYPES["xlsx"])  # type: ignore[no-untyped-call]
            for name, content in message.files.items()
        ]
        warnings: list[str] = []
        # Told that it is text, Apprise escapes it for the services that read HTML or Markdown.
        if not Apprise(service).notify(
            message.body,
            message.subject,
            body_format=NotifyFormat.TEXT,
            attach=files or None,
            log_callback=lambda entry, _: warnings.append(entry.message),
        ):
            why = self._redactor.text(warnings[0]) if warnings else "no reason was given"
            raise NotDelivered(f"{service.service_name} failed: {why.rstrip('.')}.", target_is_down=True)
