"""In Chromium: a call and a decision from the palette, with a table that is filled in by hand."""

from maestro_queues.testing import Maestro
from tests.designer.hands import add, click, expect, field, save, select, write

TAX = """<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:uipath="http://uipath.org/schema/bpmn">
  <process id="tax" isExecutable="true">
    <extensionElements>
      <uipath:variables>
        <uipath:input id="net" name="net" type="number" />
        <uipath:output id="gross" name="gross" type="number" />
      </uipath:variables>
    </extensionElements>
    <startEvent id="start" />
    <sequenceFlow id="first" sourceRef="start" targetRef="add" />
    <scriptTask id="add" scriptFormat="JavaScript">
      <extensionElements>
        <uipath:mapping><uipath:output name="gross" var="gross" source="=result.response" /></uipath:mapping>
      </extensionElements>
      <script>return vars.net * 2</script>
    </scriptTask>
    <sequenceFlow id="last" sourceRef="add" targetRef="end" />
    <endEvent id="end" />
  </process>
</definitions>
"""


def test_a_call_and_a_decision_are_drawn_tried_and_run(design, cli, tmp_path):
    (tmp_path / "maestro.toml").write_text('[queues.claims]\nperformer = "performer.bpmn"\n')
    (tmp_path / "tax.bpmn").write_text(TAX)
    with design(tmp_path) as page:
        fill_in_the_table(page)
        field(page, "File").select_option("performer.bpmn")
        page.get_by_label("No branch that postpones").check()
        click(page, "Create")
        expect(page).to_have_title("performer.bpmn · Designer")
        select(page, "per_item_action")
        page.keyboard.press("Delete")
        select(page, "start")
        add(page, "Call a process", "call_a_process")
        write(page, "Runs", "tax")
        write(page, "Add to arguments", "net")
        write(page, "Arguments: net", "=vars.queueItem.net")
        write(page, "Output 1", "gross")
        write(page, "Value of gross", "=result.gross")
        add(page, "Apply a business rule", "apply_a_business_rule")
        write(page, "Runs", "limits")
        write(page, "Add to arguments", "amount")
        write(page, "Arguments: amount", "=vars.gross")
        write(page, "Output 1", "route")
        write(page, "Value of route", "=result.result")
        select(page, "outcome_gate")
        write(page, "To Set failed", 'vars.route == "refuse"')
        save(page)
        page.get_by_role("tab", name="Try it").click()
        field(page, "Item").fill('{"net": 300}')
        click(page, "Run")
        expect(page.locator(".values")).to_have_text(["gross = 600", 'route = "refuse"'])
    (tmp_path / "claims.csv").write_text("reference,net\nA,100\nB,300\n")
    assert cli("add", "claims", "claims.csv", cwd=tmp_path).returncode == 0
    with Maestro(tmp_path, f"sqlite:///{tmp_path / '.maestro' / 'queues.db'}") as maestro:
        maestro.drain()
        assert [each.status for each in maestro.items("claims")] == ["successful", "failed"]


def fill_in_the_table(page):
    click(page, "New")
    field(page, "Kind").select_option("decision")
    field(page, "File name").fill("limits")
    click(page, "Create")
    for row, (test, result) in enumerate([("> 500", '"refuse"'), ("-", '"pay"')]):
        page.locator(".add-rule-add").click()
        page.locator("td.input-cell").nth(row).click()
        page.keyboard.type(test)
        page.locator("td.output-cell").nth(row).click()
        page.keyboard.type(result)
    save(page)
