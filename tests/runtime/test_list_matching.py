"""Lists that are edited at random between attempts, by someone who knows which line is which."""

from random import Random

from maestro_queues.engine.round_keys import LoopPass, keys_by_value, with_aliases
from maestro_queues.runtime.list_changes import ListChange, ListHistory


def edited(random, lines, paid):
    """By line number, which of its wordings each line has. The loop sees only the two together."""
    lines = dict(lines)
    for edit in random.choices(["reword", "add", "drop", "open", "shuffle"], k=random.randrange(3)):
        if edit == "add":
            lines.setdefault(random.randrange(7), random.randrange(3))
        elif edit == "open":
            lines = {line: wording for line, wording in lines.items() if line not in paid}
        elif edit == "shuffle":
            lines = dict(random.sample(list(lines.items()), len(lines)))
        elif lines and edit == "drop":
            del lines[random.choice(list(lines))]
        elif lines:
            lines[random.choice(list(lines))] = random.randrange(3)
    return lines


def is_right(lines, keys, paid):
    return all(
        paid[line] == key if line in paid else key not in paid.values() for line, key in zip(lines, keys, strict=True)
    )


def test_a_list_that_is_let_through_pays_no_line_twice_and_leaves_none_out():
    asked = 0
    for seed in range(1000):
        random, history, paid, lines = Random(seed), ListHistory(), {}, dict.fromkeys(range(4), 0)
        for _ in range(6):
            wanted = edited(random, lines, paid)
            own = keys_by_value([list(each) for each in wanted.items()])
            keys = with_aliases(own, history.aliases)
            change = ListChange(history, LoopPass("pay", "0", own, keys, []))
            progress = {key: {("pay", "")} for key in paid.values()}
            if change.is_unclear(progress):
                asked += 1
                choices = (change.as_finished_work(progress), change.as_new_work(progress))
                if (keys := next((each for each in choices if is_right(wanted, each, paid)), None)) is None:
                    continue
            history, lines = change.history_after(keys, progress), wanted
            assert is_right(lines, keys, paid), seed
            assert with_aliases(own, history.aliases) == keys, seed
            assert not ListChange(history, LoopPass("pay", "0", own, keys, [])).is_unclear(progress), seed
            paid |= {line: key for line, key in zip(lines, keys, strict=True) if random.random() < 0.3}
    assert 500 < asked < 3000
