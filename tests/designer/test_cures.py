"""In Chromium: each one-click cure, on the wrong diagram of its rule."""

import shutil
from pathlib import Path

from tests.designer.hands import expect, findings, open_file

RULES = Path(__file__).parents[1] / "lint/rules"
CURES = {
    "double-mark": "Remove this mark",
    "missing-mark": "Add the failure net",
    "no-default-flow": "Otherwise go to",
    "unbound-queue": "Use orders",
    "undeclared-variable": "Declare",
}


def test_a_cure_removes_its_finding(design, tmp_path):
    (tmp_path / "maestro.toml").write_text("[queues.orders]")
    for rule in CURES:
        shutil.copy(next((RULES / rule / "fails").glob("*.bpmn")), tmp_path / f"{rule}.bpmn")
    with design(tmp_path) as page:
        for rule, cure in CURES.items():
            open_file(page, f"{rule}.bpmn")
            listed = findings(page).get_by_role("listitem").filter(has=page.get_by_text(rule, exact=True))
            listed.get_by_role("button").filter(has_text=cure).last.click()
            expect(page.locator(".bar .state")).to_have_text("Unsaved changes")
            expect(findings(page).get_by_role("heading")).not_to_contain_text("Not checked")
            expect(listed).to_have_count(0)
