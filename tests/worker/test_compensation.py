"""Compensation, with real workers that are killed."""

from tests.engine import elements as e
from tests.worker.test_recovery import crash_in


def test_an_undoing_goes_on_in_order_after_its_worker_has_died(rig):
    undoing = (*e.undone_by("first", "last"), *e.undone_by("pay", "safe"), e.throw("undo", e.compensate()))
    rig.deploy("first > pay > undo", *undoing)
    crash_in(rig, "safe")
    rig.drain()
    # Only the idempotent handler that was cut off runs twice.
    assert (rig.item("A").status, rig.steps("A")) == (
        "successful",
        ["first", "pay", "safe", "safe", "safe returned", "last"],
    )
