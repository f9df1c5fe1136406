from datetime import timedelta

import pytest

from maestro_queues.project.folder import BadProject, load_project

GOOD = 'timezone = "America/Sao_Paulo"\n[queues."ação"]\nretry_delay = "1h 30m"\n'


def load(folder, content):
    (folder / "maestro.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_project(folder)


@pytest.mark.parametrize("saved", [GOOD, "\ufeff" + GOOD, GOOD.replace("\n", "\r\n")])
def test_a_file_as_editors_save_it(tmp_path, saved):
    project = load(tmp_path, saved)
    assert (project.zone.key, project.queue("ação").retry_delay) == ("America/Sao_Paulo", timedelta(minutes=90))


def test_the_defaults_never_repeat_work(tmp_path):
    queue = load(tmp_path, "[queues.a]").queue("a")
    assert (queue.unique_reference, queue.max_retries, queue.retry_abandoned, queue.retention) == (
        "always",
        0,
        False,
        None,
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[queues.a]\nmax_retry = 1", "queues.a: unknown key 'max_retry'. Did you mean 'max_retries'?"),
        ("[queue.a]", "unknown key 'queue'. Did you mean 'queues'?"),
        ("[queues.a]\norder = 'fifo'", "queues.a.order: Input should be 'priority' or 'deadline', not 'fifo'."),
        ("[queues.a]\nconcurrency = 0", "queues.a.concurrency: Input should be greater than or equal to 1"),
        ("[queues.a]\nmax_retries = true", "queues.a.max_retries: Input should be a valid integer"),
        ("lease = 30", "lease: '30' is not a duration"),
        ("lease = '0s'", "lease: must be longer than zero"),
        ("timezone = 'Brasilia'", "'Brasilia' is not a time zone"),
        ("[dispatchers.d]\ndiagram = 'd'\nschedule = 'hourly'", "'hourly' is not a cron schedule"),
        ("[dispatchers.d]", "dispatchers.d.diagram: Field required"),
        ("[queues.bills]\n[dispatchers.d]\ndiagram = 'd'\nqueue = 'bill'", "no queue 'bill'. Did you mean 'bills'?"),
        ("[queues.a]\n[queues.A]", "differ only in letter case"),
        ("[queues.a", "cannot be read as TOML"),
        (GOOD.encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(BadProject) as refusal:
        load(tmp_path, content)
    assert message in str(refusal.value)
