"""Against moto's S3 server, on loopback."""

import os
import socket

import boto3
import pytest
from moto.server import ThreadedMotoServer

from maestro_queues.cli.commands.db import backup
from maestro_queues.client import Client
from maestro_queues.store.files import FilesUnavailable, files_at
from tests.api.server import ok, refusal
from tests.attachments.project import served, stored


@pytest.fixture
def s3(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    yield boto3.Session().client("s3")
    server.stop()


def test_files_are_stored_read_backed_up_and_deleted_in_a_bucket(s3, tmp_path):
    def keys():
        return [each["Key"] for each in s3.list_objects_v2(Bucket="files").get("Contents", ())]

    with served(tmp_path, top='attachments = "s3://files/ap/"\n') as site, Client(site.url, site.token()) as client:
        api = site.client()
        assert refusal(api.post("/queues/work/attachments", files={"file": ("a", b"a")})) == (503, "files_unavailable")
        s3.create_bucket(Bucket="files")
        item = client.add("work", {}, reference="a", attachments={"a.pdf": b"A"})
        site.drain()
        assert client.get_item(item["id"])["output"] == {"a.pdf": "A"}
        assert client.attachments(item["id"])["a.pdf"].read_bytes() == b"A"
        [key], [listed] = keys(), client.get_item(item["id"])["attachments"]
        assert key.startswith("ap/") and key.endswith(listed["sha256"]) and stored(tmp_path) == []
        backup(tmp_path / "copy.db", tmp_path)
        assert (tmp_path / "copy.db.attachments" / key.removeprefix("ap/")).read_bytes() == b"A"
        site.skip(days=2)
        ok(api.post("/queues/work/purge"))
        assert keys() == []


def test_a_deletion_gives_up_at_the_first_silence_since_it_holds_a_lock(s3, monkeypatch):
    monkeypatch.setattr("maestro_queues.store.files._DELETE_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(FilesUnavailable, match="timeout"):
            files_at("s3://files").delete("a")
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
