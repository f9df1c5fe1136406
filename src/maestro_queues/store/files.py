"""Where attachments' contents are kept: in a folder, or on S3. A file is whole under its key, or absent."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Protocol

from maestro_queues.errors import MaestroError
from maestro_queues.store.keys import new_key

S3 = "s3://"
_DELETE_SECONDS = 2.0


class FilesUnavailable(MaestroError):
    """The fault is the store's, not the file's."""


class ContentMissing(FilesUnavailable):
    """The store answers, but has no such file."""


class Files(Protocol):
    def write(self, key: str, content: IO[bytes], upload: str | None = None) -> None: ...

    def delete_partial(self, key: str, upload: str) -> None:
        """What this upload left, if its process died while writing."""

    def open(self, key: str) -> IO[bytes]: ...

    def delete(self, key: str) -> None: ...


def files_at(location: str) -> Files:
    return S3Files(location) if location.startswith(S3) else FolderFiles(Path(location))


class FolderFiles:
    def __init__(self, root: Path) -> None:
        self._root = root

    def write(self, key: str, content: IO[bytes], upload: str | None = None) -> None:
        with self._failures():
            write_whole(self._root / key, content, upload)

    def delete_partial(self, key: str, upload: str) -> None:
        with self._failures():
            _partial(self._root / key, upload).unlink(missing_ok=True)

    def open(self, key: str) -> IO[bytes]:
        with self._failures():
            try:
                return (self._root / key).open("rb")
            except FileNotFoundError as error:
                raise ContentMissing(
                    f"The attachment's content is not in {self._root}. If another machine stored it, "
                    "set `attachments` in maestro.toml to a shared folder or to s3://BUCKET/PREFIX."
                ) from error

    def delete(self, key: str) -> None:
        with self._failures():
            (self._root / key).unlink(missing_ok=True)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FilesUnavailable(f"The attachments in {self._root} cannot be used: {error}") from error


def s3_library() -> Any:
    try:
        import boto3
    except ImportError as error:
        raise FilesUnavailable("Attachments on S3 need: pip install 'maestro-queues[s3]'") from error
    return boto3


class S3Files:
    """Credentials, the region and the endpoint come from where the AWS tools look for them."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._bucket, _, prefix = url.removeprefix(S3).rstrip("/").partition("/")
        self._prefix = prefix and f"{prefix}/"
        with self._failures():
            self._session: Any = s3_library().Session()
            self._client = self._session.client("s3")

    @cached_property
    def _deleting_client(self) -> Any:
        """A deletion holds a lock of the database, and is tried again anyway. By default, boto3 waits for minutes."""
        from botocore.config import Config

        brief = Config(connect_timeout=_DELETE_SECONDS, read_timeout=_DELETE_SECONDS, retries={"total_max_attempts": 1})
        return self._session.client("s3", config=brief)

    def write(self, key: str, content: IO[bytes], upload: str | None = None) -> None:
        with self._failures():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=content)

    def delete_partial(self, key: str, upload: str) -> None:
        """S3 keeps nothing of a request that was cut off."""

    def open(self, key: str) -> IO[bytes]:
        # Through a file on disk, since readers of PDFs and workbooks seek.
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with self._failures():
                shutil.copyfileobj(self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"], copy)
        except BaseException:
            copy.close()
            raise
        copy.seek(0)
        return copy

    def delete(self, key: str) -> None:
        with self._failures():
            self._deleting_client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError, OSError) as error:
            if isinstance(error, ClientError) and error.response.get("Error", {}).get("Code") == "NoSuchKey":
                raise ContentMissing(f"The attachment's content is not at {self._url}.") from error
            raise FilesUnavailable(f"The attachments at {self._url} cannot be used: {error}") from error


def write_whole(path: Path, content: IO[bytes], upload: str | None = None) -> None:
    """The file is whole or absent, and on the disk itself when this returns. Only its owner can read it."""
    folder = path.parent
    new_folders = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    partial = _partial(path, upload or new_key())
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
            shutil.copyfileobj(content, out)
            out.flush()
            os.fsync(out.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    for changed in (folder, *(each.parent for each in new_folders)):
        _flush_folder(changed)


def _partial(path: Path, upload: str) -> Path:
    return path.with_name(f"{upload}.partial")


def _flush_folder(folder: Path) -> None:
    # A file's name is stored in its folder. Windows cannot open one, and its file system journals names itself.
    if os.name != "nt":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
