"""Neither an outage nor a step of the database's clock makes healthy work look dead."""

import socket
from datetime import timedelta

import pytest

from maestro_queues.access.roles import Role
from maestro_queues.access.tokens import create_token
from maestro_queues.client import Client
from maestro_queues.queues.mark import heartbeat
from maestro_queues.store.clock import Clock
from maestro_queues.store.transaction import Actor
from maestro_queues.worker.outages import RobotWatch
from tests.faults.launcher import until
from tests.postgres import free_port
from tests.queues.desk import Desk


class Watched(Desk):
    def __init__(self, database, **settings):
        super().__init__(database, **settings)
        self.start_server()

    def start_server(self):
        self.watch = RobotWatch(self.database, Actor.local("server"), timedelta(seconds=30))
        self.watch.abandon_silent_items()

    def listen(self, seconds):
        """As a server that is up for this long. Returns how many items it abandoned."""
        return sum(self.skip(seconds=10) or self.watch.abandon_silent_items() for _ in range(seconds // 10))


@pytest.mark.parametrize("restart", [True, False], ids=["the server was down", "the clock stepped"])
def test_robots_get_a_grace_period_and_only_those_that_stay_silent_lose_their_items(database, restart):
    desk = Watched(database, abandon_after="2m")
    healthy, dead = desk.add("healthy"), desk.add("dead")
    claim, _ = desk.claim(), desk.claim()
    desk.skip(hours=3)
    if restart:
        desk.start_server()
    assert desk.listen(100) == 0
    desk.on_queue(heartbeat, claim)
    assert desk.listen(40) == 1
    assert (desk.item(healthy).status, desk.item(dead).status) == ("in_progress", "abandoned")


def test_a_server_that_restarts_every_night_still_abandons(sqlite_database):
    desk = Watched(sqlite_database)
    desk.add("dead")
    desk.claim()
    desk.skip(hours=25)
    desk.start_server()
    assert (desk.listen(14 * 60), desk.listen(2 * 60)) == (0, 1)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_success_that_waited_out_the_servers_outage_lands_though_a_worker_was_running(rig):
    rig.deploy("safe", more='[queues.outside]\nabandon_after = "1m"')
    rig.add("A", "B", queue="outside")
    with rig.database.write() as tx:
        secret = create_token(tx, "robot", Role.ROBOT).secret
    port = free_port()

    def serve():
        server = rig.start("serve", "--no-worker", "--port", port)
        until(lambda: is_listening(port), "the server")
        return server

    server = serve()
    with Client(f"http://127.0.0.1:{port}", secret) as client:
        item = client.claim("outside")
        server.kill()
        rig.sql("UPDATE items SET abandon_at = 1 WHERE abandon_at IS NOT NULL")
        rig.drain()
        serve()
        until(lambda: rig.sql("SELECT 1 FROM items WHERE abandon_at > 1 OR status = 'abandoned'"))
        assert item.succeed()["status"] == "successful"
        with client.claim("outside") as silent:
            while rig.item("B").status != "abandoned":
                rig.sql("UPDATE items SET abandon_at = 1 WHERE abandon_at IS NOT NULL")
                until(lambda: not rig.sql("SELECT 1 FROM items WHERE abandon_at = 1"))
    assert silent.is_lost


class with_a_clock_that_steps:
    """In a worker: once the file exists, the database's time is an hour later."""

    def __init__(self, file):
        self._file = file

    def __call__(self):
        now = Clock.now
        Clock.now = lambda *arguments: now(*arguments) + timedelta(hours=self._file.exists())


def test_a_forward_step_of_the_clock_takes_nothing_from_a_healthy_worker(rig):
    rig.deploy("pay", lease="6s")
    rig.add("A", "B", pay="hold")
    stepping = with_a_clock_that_steps(rig.folder / "stepped")
    for reference in "AB":
        rig.work(prepare=stepping)
        rig.await_step(reference, "pay")

    stepped = rig.read(lambda tx: tx.now) + timedelta(hours=1)
    (rig.folder / "stepped").touch()
    # One that starts just now has never seen the clock as it was.
    rig.work(prepare=stepping)
    renewed = "SELECT count(*) FROM workers WHERE seen_at > :since"
    until(lambda: rig.sql(renewed, since=int(stepped.timestamp() + 2) * 10**6) == [(3,)])
    rig.let_go()
    until(lambda: not rig.count("in_progress"))
    assert [rig.story(reference) for reference in "AB"] == [["added", "claimed", "succeeded"]] * 2
