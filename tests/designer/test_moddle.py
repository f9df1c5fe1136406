"""`registry moddle`, given to bpmn-js's own reader, copier and writer."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lxml import etree

from maestro_queues.diagram.document import BPMN, UIPATH
from maestro_queues.registry.catalog import list_templates

ROOT = Path(__file__).parents[2]
DESIGNER = ROOT / "designer"


def extensions(text):
    return [
        (each.tag.lower(), len(each.findall(f"{{{UIPATH}}}*")), dict(each.attrib), (each.text or "").strip())
        for element in sorted(etree.fromstring(text.encode()).iter("{*}extensionElements"), key=owner_id)
        for each in element.iter(f"{{{UIPATH}}}*")
    ]


def owner_id(element):
    return next(each.get("id") for each in element.iterancestors() if each.get("id"))


def test_another_modeler_keeps_every_extension_through_a_copy_and_a_save(cli, tmp_path):
    node = shutil.which("node", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if node is None or not (DESIGNER / "node_modules").is_dir():
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)("Run npm ci in designer/")
    options = {
        "entryPoints": ["test/copy.js"],
        "outfile": str(tmp_path / "copy.mjs"),
        "bundle": True,
        "format": "esm",
        "platform": "node",
    }
    subprocess.run([node, "-e", f"require('esbuild').buildSync({json.dumps(options)})"], cwd=DESIGNER, check=True)

    folders = [ROOT / "bpmn", ROOT / "patterns", *filter(None, [os.environ.get("MAESTRO_CORPUS")])]
    diagrams = [path.read_text("utf-8-sig") for folder in folders for path in Path(folder).rglob("*.bpmn")]
    prefixes = f'xmlns:bpmn="{BPMN}" xmlns:uipath="{UIPATH}"'
    around = f"<bpmn:definitions {prefixes}><bpmn:process>%s</bpmn:process></bpmn:definitions>"
    diagrams += [around % template.xml.replace("{id}", "node") for template in list_templates()]
    given = json.dumps({"descriptor": json.loads(cli("registry", "moddle").stdout), "diagrams": diagrams})
    written = json.loads(subprocess.check_output([node, tmp_path / "copy.mjs"], input=given, encoding="utf-8"))
    for before, after in zip(diagrams, written, strict=True):
        assert extensions(after) == extensions(before)
