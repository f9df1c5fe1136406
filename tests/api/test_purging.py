from maestro_queues.api.app import create_app
from maestro_queues.testing import Maestro
from tests.api.server import ok, serving


def test_expired_items_are_counted_then_removed(tmp_path):
    (tmp_path / "maestro.toml").write_text('[queues.brief]\nretention = "1d"\narchive = "old"\n[queues.kept]\n')
    with (
        Maestro(tmp_path, f"sqlite:///{tmp_path / 'queues.db'}") as maestro,
        serving(maestro.workspace, create_app(maestro.workspace)) as served,
    ):
        admin = served.client()
        done, waiting = (maestro.add("brief", {}, reference=name) for name in ("done", "waiting"))
        ok(admin.post(f"/items/{done.id}/actions", json={"action": "abandon"}))
        assert ok(admin.get("/queues/brief/expired"))["items"] == 0
        maestro.advance(days=2)
        assert ok(admin.get("/queues/brief/expired"))["items"] == 1
        assert ok(admin.post("/queues/brief/purge")) == {"items": 1, "dispatches": 0}
        assert [item.id for item in maestro.items("brief")] == [waiting.id]
        assert len(list(tmp_path.glob("old/*/items-*.jsonl.gz"))) == 1
        assert "keeps everything" in admin.post("/queues/kept/purge").text
