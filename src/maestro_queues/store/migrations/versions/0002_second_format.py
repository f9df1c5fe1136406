"""The second storage format."""

import json
import re
import unicodedata

import sqlalchemy as sa
from alembic import op

from maestro_queues.failure_causes import stored_cause

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _name_the_order_columns()
    _keep_sentences()
    _note_received_records()
    _give_queues_an_owner()
    _scope_holds_by_rule()
    _record_steps()
    _doubt_what_was_cut_off()
    _name_the_steps_under_way()
    _keep_loop_keys()
    _keep_the_status_that_a_sample_chose()
    _add_limits()
    _account_for_rows()
    _pin_dependencies()
    _enforce_assignees()
    _keep_closed_tasks()
    _let_people_sign_in()
    _keep_session_faults()
    _count_login_attempts()
    _store_alerts()
    _attach_files()
    _keep_risk_sla_dates()
    _log_renamed_steps()
    _name_the_bindings_in_use()
    _store_causes()
    _remember_deleted_successes()
    _total_removed_items()
    _index_stopped_instances()
    _journal_large_states()
    _follow_sensitive_values()
    _note_erasures()
    _keep_payloads_apart()
    _share_texts()
    _leave_room_for_updates()
    _narrow_the_running_index()


def _name_the_order_columns() -> None:
    # Both databases carry the new names into indexes and constraints, and rewrite no row.
    op.execute("ALTER TABLE items RENAME COLUMN line TO readiness")
    op.execute("ALTER TABLE items RENAME COLUMN turn TO sort_key")


def _keep_payloads_apart() -> None:
    """Those that are stored already stay in their items' rows."""
    op.create_table(
        "payloads",
        sa.Column("item_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("item_id", name=op.f("payloads_pk")),
    )


def _share_texts() -> None:
    op.create_table(
        "shared_texts",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("shared_texts_pk")),
    )
    op.create_index("shared_texts_by_deployment", "shared_texts", ["deployment_id"])


def _leave_room_for_updates() -> None:
    """An update that stays on its page logs only what differs. One that leaves it logs the whole row, and a lock."""
    if op.get_bind().dialect.name == "postgresql":
        # A page's items are claimed together and then marked together, and both versions outgrow the first.
        op.execute("ALTER TABLE items SET (fillfactor = 35)")
        op.execute("ALTER TABLE instances SET (fillfactor = 60)")


def _narrow_the_running_index() -> None:
    """No search could use the worker's id, which came second."""
    op.drop_index("instances_running", "instances")
    running = sa.text("worker_id IS NOT NULL")
    op.create_index("instances_running", "instances", ["queue_id"], sqlite_where=running, postgresql_where=running)


def _follow_sensitive_values() -> None:
    op.add_column("queues", sa.Column("inherited", sa.Text()))
    op.add_column("dispatches", sa.Column("may_feed", sa.Text()))
    # A performer that was given an item's record has added to that item's queue.
    database = op.get_bind()
    listed = {
        row.id: json.loads(row.policy).get("sensitive", [])
        for row in database.execute(sa.text("SELECT id, policy FROM queues"))
    }
    inherited: dict[int, dict[int, list[str]]] = {}
    for giver, data in database.execute(sa.text("SELECT queue_id, data FROM events WHERE kind = 'received'")):
        if (receiver := json.loads(data)["queue_id"]) != giver:
            inherited.setdefault(receiver, {})[giver] = listed.get(giver, [])
    for receiver, fields in inherited.items():
        note = sa.text("UPDATE queues SET inherited = :fields WHERE id = :id")
        database.execute(note, {"id": receiver, "fields": json.dumps(fields)})


def _note_erasures() -> None:
    op.add_column("items", sa.Column("erased_at", sa.BigInteger()))
    erased = sa.text("erased_at IS NOT NULL")
    op.create_index("items_erased", "items", ["erased_at"], sqlite_where=erased, postgresql_where=erased)
    op.add_column("receipts", sa.Column("item_id", sa.BigInteger()))
    op.execute("UPDATE receipts SET item_id = 0")
    only = sa.text("item_id IS NOT NULL")
    op.create_index("receipts_by_item", "receipts", ["item_id"], sqlite_where=only, postgresql_where=only)


def _keep_risk_sla_dates() -> None:
    op.add_column("items", sa.Column("risk_sla_date", sa.BigInteger()))


def _name_the_bindings_in_use() -> None:
    op.add_column("deployments", sa.Column("bindings", sa.Text()))


def _log_renamed_steps() -> None:
    op.add_column("items", sa.Column("renamed_steps", sa.Text()))


def _attach_files() -> None:
    op.create_table(
        "attachments",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("first_attempt", sa.BigInteger(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("attachments_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index("attachments_by_chain", "attachments", ["first_attempt"])
    op.create_index("attachments_by_place", "attachments", ["place"])
    op.create_table(
        "loose_files",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("for_queue", sa.BigInteger()),
        sa.Column("file_name", sa.Text()),
        sa.Column("size", sa.BigInteger()),
        sa.Column("dispatch_id", sa.BigInteger()),
        sa.Column("source_label", sa.Text()),
        sa.Column("source_row", sa.BigInteger()),
        sa.PrimaryKeyConstraint("key", name=op.f("loose_files_pk")),
    )
    op.create_index("loose_files_by_place", "loose_files", ["place"])
    op.create_index("loose_files_by_row", "loose_files", ["dispatch_id", "source_row"])


def _keep_sentences() -> None:
    op.add_column("events", sa.Column("sentence", sa.Text))
    as_json = "to_json({})::text" if op.get_bind().dialect.name == "postgresql" else "json_quote({})"
    for table, column in (
        ("queues", "paused_reason"),
        ("items", "waiting_for"),
        ("waits", "description"),
        ("dispatches", "error"),
        ("dispatch_rows", "reason"),
    ):
        op.execute(f"UPDATE {table} SET {column} = {as_json.format(column)} WHERE {column} IS NOT NULL")


def _give_queues_an_owner() -> None:
    op.add_column("queues", sa.Column("project", sa.Text()))


def _scope_holds_by_rule() -> None:
    # SQLite cannot change a primary key in place.
    op.execute("CREATE TABLE former_holds AS SELECT * FROM held_references")
    op.drop_table("held_references")
    op.create_table(
        "held_references",
        sa.Column("queue_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("queue_id", "reference", "rule", name=op.f("held_references_pk")),
        sqlite_with_rowid=False,
    )
    copy = sa.text(
        "INSERT INTO held_references SELECT queue_id, reference, :rule, key FROM former_holds WHERE queue_id = :queue"
    )
    for queue_id, policy in op.get_bind().execute(sa.text("SELECT id, policy FROM queues")).all():
        rule = "active" if json.loads(policy)["unique_reference"] == "active" else "always"
        op.execute(copy.bindparams(queue=queue_id, rule=rule))
    op.drop_table("former_holds")
    op.add_column("held_references", sa.Column("fingerprint", sa.Text()))


def _record_steps() -> None:
    op.add_column("sample_retries", sa.Column("finished_steps", sa.Text()))
    op.add_column("items", sa.Column("in_doubt", sa.Text()))
    in_doubt = sa.text("in_doubt IS NOT NULL")
    op.create_index("items_in_doubt", "items", ["queue_id", "id"], sqlite_where=in_doubt, postgresql_where=in_doubt)
    op.create_table(
        "item_steps",
        sa.Column("first_attempt", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("element", sa.Text(), nullable=False),
        sa.Column("occurrence", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("round", sa.Integer()),
        sa.Column("position", sa.Text()),
        sa.Column("once", sa.Boolean(), nullable=False),
        sa.Column("resumed", sa.Boolean(), nullable=False),
        sa.Column("instance_id", sa.Text()),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("result", sa.Text()),
        sa.PrimaryKeyConstraint("first_attempt", "element", "occurrence", name=op.f("item_steps_pk")),
    )
    columns, in_doubt = ["first_attempt", "element", "round"], sa.text("state = 'in_doubt'")
    op.create_index("item_steps_in_doubt", "item_steps", columns, sqlite_where=in_doubt, postgresql_where=in_doubt)
    # Format 1 kept only each instance's path. The item's next delivery reads it, since that has the diagram.
    op.execute(
        """
        INSERT INTO item_steps (first_attempt, element, occurrence, queue_id, state, once, resumed, at)
        SELECT coalesce(items.first_attempt, items.id), '', instances.id, items.queue_id, 'unrecorded', false, false,
            instances.started_at
        FROM items JOIN instances ON instances.item_id = items.id
        WHERE items.status <> 'successful' AND NOT EXISTS (
            SELECT 1 FROM items later
            WHERE later.first_attempt = coalesce(items.first_attempt, items.id) AND later.status = 'successful'
        )
        """
    )


def _doubt_what_was_cut_off() -> None:
    """Format 1 said so only in the words of a failure, which an automatic retry may be waiting to follow."""
    stopped = """
        SELECT items.id, coalesce(items.first_attempt, items.id), items.queue_id, items.status, items.ended_at,
            items.failure_reason, (SELECT fault FROM instances WHERE item_id = items.id ORDER BY id DESC LIMIT 1),
            (SELECT message FROM events WHERE item_id = items.id AND kind = 'claimed' ORDER BY id DESC LIMIT 1),
            (SELECT status FROM events WHERE item_id = items.id AND status <> 'abandoned' ORDER BY id DESC LIMIT 1)
        FROM items WHERE items.status IN ('failed', 'abandoned') OR items.id IN (
            SELECT retry_of FROM items WHERE status = 'new' AND retries_used > 0 AND postponements = 0
        )
    """
    record = sa.text(
        "INSERT INTO item_steps (first_attempt, element, occurrence, queue_id, state, once, resumed, at) "
        "VALUES (:chain, :element, '0', :queue, 'in_doubt', false, false, :at)"
    )
    flag = sa.text("UPDATE items SET in_doubt = :element WHERE id = :item AND status <> 'retried'")
    cut_off = re.compile(r"The step '([^']+)' (?:was interrupted when its worker stopped|timed out after)")
    for item, chain, queue, status, at, reason, fault, claimed, last in op.get_bind().execute(sa.text(stopped)).all():
        fault = json.loads(fault or "{}")
        if (status, last, claimed) == ("abandoned", "in_progress", "Claimed by an outside performer."):
            element = "outside performer"
        elif fault.get("code") in ("OutcomeUnknown", "HandlerCrashed"):
            element = fault["element"]
        elif named := cut_off.match(reason or ""):
            element = named[1]
        else:
            continue
        op.execute(record.bindparams(chain=chain, element=element, queue=queue, at=at))
        op.execute(flag.bindparams(item=item, element=element))


def _keep_loop_keys() -> None:
    """A round's key now follows its element. An item that may have used the old keys would pay again under new ones."""
    op.add_column("items", sa.Column("keys_by_position", sa.Boolean()))
    op.execute(
        """
        UPDATE items SET keys_by_position = true WHERE id IN (
            SELECT coalesce(begun.first_attempt, begun.id) FROM items begun
            WHERE begun.status <> 'successful' AND EXISTS (SELECT 1 FROM instances WHERE item_id = begun.id)
        )
        """
    )


def _name_the_steps_under_way() -> None:
    """Whoever cancels an instance reads these. Without the handlers, none can be known to be idempotent."""
    under_way = "SELECT id, steps, state FROM instances WHERE item_id IS NOT NULL AND steps LIKE '%\"started\"%'"
    for instance, stored, state in op.get_bind().execute(sa.text(under_way)).all():
        steps = json.loads(stored)
        steps["effects"] = {
            token["request"]["id"]: [token["spec"].partition("#")[0], token.get("occurrence", ""), None]
            for token in json.loads(state)["tokens"]
            if token.get("request", {}).get("id") in steps.get("started", ())
        }
        named = sa.text("UPDATE instances SET steps = :steps WHERE id = :instance")
        op.execute(named.bindparams(steps=json.dumps(steps), instance=instance))


def _note_received_records() -> None:
    """Masking follows these events to other items. The first format shows them only in waits and copied records."""
    database = op.get_bind()
    queues = {row.name: row.id for row in database.execute(sa.text("SELECT name, id FROM queues"))}
    waited = "SELECT item_id, message FROM events WHERE kind = 'waiting' AND message LIKE '%of the queue%'"
    links = {
        (item_id, int(other), queues.get(name))
        for item_id, message in database.execute(sa.text(waited))
        for other, name in re.findall(r"item (\d+) of the queue '(.*?)'(?:;|\.$)", message)
    }
    for table, item, column in (("items", "id", "output"), ("instances", "item_id", "coalesce(state, variables)")):
        copies = f"SELECT {item}, {column} FROM {table} WHERE {column} LIKE '%QueueDefinitionId%'"
        links |= {
            (item_id, int(other), int(queue_id))
            for item_id, text in database.execute(sa.text(copies))
            for other, queue_id in re.findall(r'"Id":(\d+),"Key":"[^"]*","QueueDefinitionId":(\d+)', text)
        }
    chain_of = sa.text("SELECT coalesce(first_attempt, id) FROM items WHERE id = :id")
    note = sa.text(
        "INSERT INTO events (at, queue_id, item_id, kind, level, agent, machine, message, sentence, data) "
        "SELECT coalesce(ended_at, started_at, created_at), queue_id, id, 'received', 'INFO', 'upgrade', '', "
        ":message, '', :data FROM items WHERE id = :id"
    )
    for item_id, other, queue_id in sorted(link for link in links if all(link) and link[0] != link[1]):
        data = {"queue_id": queue_id, "chain": database.execute(chain_of, {"id": other}).scalar()}
        message = f"Received the record of item {other}."
        database.execute(note, {"id": item_id, "message": message, "data": json.dumps(data)})


def _keep_the_status_that_a_sample_chose() -> None:
    op.add_column("sample_retry_items", sa.Column("chosen_status", sa.Text()))


def _account_for_rows() -> None:
    def index(name: str, table: str, *columns: str, where: str, unique: bool = False) -> None:
        only = sa.text(where)
        op.create_index(name, table, list(columns), unique=unique, sqlite_where=only, postgresql_where=only)

    op.add_column("items", sa.Column("dispatch_id", sa.BigInteger()))
    op.add_column("items", sa.Column("source_file", sa.Text()))
    op.add_column("items", sa.Column("source_row", sa.BigInteger()))
    index("items_by_dispatch", "items", "dispatch_id", "source_row", where="dispatch_id IS NOT NULL")
    index("items_unfinished_by_dispatch", "items", "dispatch_id", where="dispatch_id IS NOT NULL AND ended_at IS NULL")
    op.add_column("dispatches", sa.Column("grouped", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("dispatches", sa.Column("finished_at", sa.BigInteger()))
    op.add_column("dispatches", sa.Column("holds_firing_since", sa.BigInteger()))
    op.add_column("dispatches", sa.Column("request_key", sa.Text()))
    # Format 1 did not say which items a dispatch added, so there are none to wait for.
    op.execute("UPDATE dispatches SET finished_at = ended_at")
    index("dispatches_faulted", "dispatches", "dispatcher", "ended_at", where="error IS NOT NULL")
    index("dispatches_by_request", "dispatches", "request_key", where="request_key IS NOT NULL")
    op.create_table(
        "dispatch_files",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("dispatch_id", sa.BigInteger(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("layout", sa.Text()),
        sa.Column("rows_id", sa.BigInteger()),
        sa.Column("rows_digest", sa.Text()),
        sa.Column("refusal", sa.Text()),
        sa.Column("offered", sa.BigInteger(), nullable=False),
        sa.Column("tried", sa.BigInteger(), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("claim", "move_state", "move", "moved_to", "move_problem")),
        sa.PrimaryKeyConstraint("id", name=op.f("dispatch_files_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index("dispatch_files_by_dispatch", "dispatch_files", ["dispatch_id", "label"], unique=True)
    index("dispatch_files_by_rows", "dispatch_files", "rows_id", where="rows_id IS NOT NULL")
    index("dispatch_files_by_digest", "dispatch_files", "rows_digest", where="rows_digest IS NOT NULL")
    index("dispatch_files_claimed", "dispatch_files", "claim", where="claim IS NOT NULL", unique=True)
    index("dispatch_files_to_move", "dispatch_files", "move_state", where="move_state IS NOT NULL")
    op.create_table(
        "source_rows",
        sa.Column("rows_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("row", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("item_row", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("rows_id", "row", name=op.f("source_rows_pk")),
    )
    op.create_table(
        "removed_items",
        sa.Column("item_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("dispatch_id", sa.BigInteger(), nullable=False),
        sa.Column("source_file", sa.Text()),
        sa.Column("source_row", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempt", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("item_id", name=op.f("removed_items_pk")),
    )
    op.create_index("removed_items_by_dispatch", "removed_items", ["dispatch_id", "source_row"])
    op.create_table(
        "dispatcher_pauses",
        sa.Column("dispatcher", sa.Text(), nullable=False),
        sa.Column("paused_at", sa.BigInteger(), nullable=False),
        sa.Column("paused_by", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("dispatcher", name=op.f("dispatcher_pauses_pk")),
    )


def _enforce_assignees() -> None:
    op.add_column("tokens", sa.Column("groups", sa.Text()))
    op.add_column("tokens", sa.Column("email", sa.Text()))
    op.add_column("waits", sa.Column("assignees", sa.Text()))
    op.add_column("waits", sa.Column("excluded", sa.Text()))
    op.add_column("waits", sa.Column("expires_at", sa.BigInteger()))
    assign = sa.text("UPDATE waits SET assignees = :names WHERE id = :task")
    for task, details in op.get_bind().execute(sa.text("SELECT id, details FROM waits WHERE kind = 'task'")).all():
        parts = re.split(r"[,;<>\n]", json.loads(details)["assignee"] or "")
        if names := {" ".join(unicodedata.normalize("NFKC", part).casefold().split()) for part in parts} - {""}:
            op.execute(assign.bindparams(names=f",{','.join(sorted(names))},", task=task))


def _keep_closed_tasks() -> None:
    op.create_table(
        "closed_tasks",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("instance_id", sa.Text(), nullable=False),
        sa.Column("queue_id", sa.BigInteger()),
        sa.Column("item_id", sa.BigInteger()),
        sa.Column("element", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("details", sa.Text(), nullable=False),
        sa.Column("assignees", sa.Text()),
        sa.Column("excluded", sa.Text()),
        sa.Column("expires_at", sa.BigInteger()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("closed_at", sa.BigInteger(), nullable=False),
        sa.Column("closed_by", sa.Text()),
        sa.Column("entry_point", sa.Text()),
        sa.Column("result", sa.Text()),
        sa.PrimaryKeyConstraint("id", name=op.f("closed_tasks_pk")),
    )
    op.create_index("closed_tasks_by_item", "closed_tasks", ["item_id", "instance_id"])


def _journal_large_states() -> None:
    op.add_column("instances", sa.Column("parked_by", sa.Text()))
    op.create_table(
        "state_entries",
        sa.Column("instance_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("entry", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("instance_id", "number", name=op.f("state_entries_pk")),
    )
    due = sa.text("due_at IS NOT NULL")
    op.create_index(
        "waits_due_by_instance", "waits", ["instance_id", "due_at", "id"], sqlite_where=due, postgresql_where=due
    )


def _pin_dependencies() -> None:
    op.add_column("diagrams", sa.Column("dependencies", sa.Text()))


def _keep_session_faults() -> None:
    op.create_table(
        "session_faults",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("queue_id", sa.BigInteger()),
        sa.Column("dispatcher", sa.Text()),
        sa.Column("worker_id", sa.Text(), nullable=False),
        sa.Column("resource", sa.Text(), nullable=False),
        sa.Column("secrets", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("gave_up", sa.Boolean(), nullable=False),
        sa.Column("sessions", sa.Integer(), nullable=False),
        sa.Column("resumed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("session_faults_pk")),
    )


def _count_login_attempts() -> None:
    texts = ("project", "resource", "secrets", "digest", "slot", "worker_id", "machine", "state", "reason")
    op.create_table(
        "login_attempts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("login_attempts_pk")),
    )


def _let_people_sign_in() -> None:
    op.create_table(
        "people",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folded_name", sa.Text(), nullable=False),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("email", sa.Text()),
        sa.Column("provider_groups", sa.Text(), nullable=False),
        sa.Column("signed_in_at", sa.BigInteger(), nullable=False),
        sa.Column("removed_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name=op.f("people_pk")),
        sqlite_autoincrement=True,
    )
    present = sa.text("removed_at IS NULL")
    op.create_index(
        "people_one_per_name", "people", ["folded_name"], unique=True, sqlite_where=present, postgresql_where=present
    )
    with op.batch_alter_table("sign_ins") as sign_ins:
        sign_ins.alter_column("token_id", existing_type=sa.BigInteger(), nullable=True)
        sign_ins.add_column(sa.Column("person_id", sa.BigInteger()))


def _add_limits() -> None:
    op.add_column("items", sa.Column("kept_place", sa.BigInteger()))
    op.add_column("items", sa.Column("exclusive_key", sa.Text()))
    op.drop_index("items_ready", "items")
    in_order = "queue_id, sort_key, coalesce(kept_place, id)"
    op.execute(f"CREATE INDEX items_ready ON items ({in_order}) WHERE readiness = 'ready'")
    op.execute(
        f"CREATE INDEX items_ready_by_key ON items (exclusive_key, {in_order}) "
        "WHERE readiness <> 'postponed' AND exclusive_key IS NOT NULL"
    )
    row_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "key_positions",
        sa.Column("id", row_id, nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("sort_key", sa.BigInteger(), nullable=False),
        sa.Column("place", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("key_positions_pk")),
    )
    op.create_index("key_positions_in_order", "key_positions", ["queue_id", "sort_key", "place"])
    op.create_table(
        "starts",
        sa.Column("queue_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("started", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("queue_id", "at", "total", name=op.f("starts_pk")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "lingering_steps",
        sa.Column("id", row_id, nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("worker_id", sa.Text(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("lingering_steps_pk")),
    )
    op.create_index("lingering_steps_by_worker", "lingering_steps", ["queue_id", "worker_id"])


def _store_alerts() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("key", "project", "target", "event")),
        sa.Column("queue_id", sa.BigInteger()),
        sa.Column("subject_id", sa.BigInteger()),
        sa.Column("reason", sa.Text()),
        sa.Column("once", sa.Text()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("reached", sa.Text()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger()),
        sa.Column("ended_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name=op.f("alerts_pk")),
        sqlite_autoincrement=True,
    )
    for name, columns, condition in (
        ("alerts_due", ["project", "target", "due_at", "id"], "due_at IS NOT NULL"),
        ("alerts_ended", ["project", "target", "event", "ended_at"], "ended_at IS NOT NULL"),
        ("alerts_once", ["project", "target", "once"], "once IS NOT NULL"),
        ("alerts_undelivered", ["project"], "status <> 'sent'"),
    ):
        where, unique = sa.text(condition), name == "alerts_once"
        op.create_index(name, "alerts", columns, unique=unique, sqlite_where=where, postgresql_where=where)


def _store_causes() -> None:
    op.add_column("items", sa.Column("failure_cause", sa.Text()))
    database, last = op.get_bind(), 0
    failures = sa.text(
        "SELECT id, failure_type, failure_reason, reference, specific_data FROM items "
        "WHERE failure_type IS NOT NULL AND id > :last ORDER BY id LIMIT 500"
    )
    while rows := database.execute(failures, {"last": last}).all():
        causes = [
            {"item": item, "cause": stored_cause(kind, reason or "", reference, json.loads(payload))}
            for item, kind, reason, reference, payload in rows
        ]
        database.execute(sa.text("UPDATE items SET failure_cause = :cause WHERE id = :item"), causes)
        last = rows[-1].id
    columns = ["queue_id", "failure_cause", "failure_type", "id", "status", "ended_at"]
    failed = sa.text("failure_cause IS NOT NULL")
    op.create_index("items_by_cause", "items", columns, sqlite_where=failed, postgresql_where=failed)


def _remember_deleted_successes() -> None:
    op.add_column("items", sa.Column("had_succeeded", sa.Boolean()))
    op.execute(
        "UPDATE items SET had_succeeded = true WHERE status = 'deleted' "
        "AND EXISTS (SELECT 1 FROM events WHERE events.item_id = items.id AND events.status = 'successful')"
    )
    columns, only = ["queue_id", "ended_at", "failure_type", "had_succeeded"], sa.text("had_succeeded IS NOT NULL")
    op.create_index("items_deleted_successes", "items", columns, sqlite_where=only, postgresql_where=only)


def _total_removed_items() -> None:
    op.create_table(
        "removed_totals",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("removed_totals_pk")),
    )
    op.create_index("removed_totals_by_time", "removed_totals", ["queue_id", "at"])


def _index_stopped_instances() -> None:
    stopped = sa.text("status = 'faulted' OR status = 'cancelled'")
    op.create_index("instances_stopped", "instances", ["status", "id"], sqlite_where=stopped, postgresql_where=stopped)
