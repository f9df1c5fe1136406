"""An item's files, over HTTP."""

import tempfile
from functools import partial
from typing import Any

from maestro_queues.attachable import LARGEST_FILE, AttachmentTooLarge, Content, checked_name, opened
from maestro_queues.client.connection import Connection
from maestro_queues.handlers.attached import AttachedFile, AttachedFiles


def attached_files(connection: Connection, item_id: int, claim_token: str | None = None) -> AttachedFiles:
    path, headers = f"/items/{item_id:d}/attachments", _headers(claim_token)
    return AttachedFiles(
        AttachedFile(
            name=each["name"], size=each["size"], open=partial(connection.download, f"{path}/{each['id']}", headers)
        )
        for each in connection.get(path, headers)
    )


def send_file(connection: Connection, path: str, name: str, content: Content, claim_token: str | None = None) -> Any:
    checked_name(name)
    # A copy, since a request that is sent again reads the file again.
    with opened(content) as file, tempfile.TemporaryFile() as copy:
        while piece := file.read(256 * 1024):
            copy.write(piece)
            if copy.tell() > LARGEST_FILE:
                raise AttachmentTooLarge
        copy.flush()
        return connection.upload(path, name, copy, _headers(claim_token))


def _headers(claim_token: str | None) -> dict[str, str]:
    return {} if claim_token is None else {"Claim-Token": claim_token}
