"""Finds the designer's pages, which are a distribution of their own because building them takes Node."""

import importlib.metadata
import importlib.util
import json
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from maestro_queues.errors import NotFound


def find_pages() -> Path:
    spec = importlib.util.find_spec("maestro_queues_designer")
    if spec is None or spec.origin is None:
        origin = importlib.metadata.distribution("maestro-queues").read_text("direct_url.json")
        raise NotFound(f"The designer is not installed. Its build brings its own Node:\n\n  {install_command(origin)}")
    return Path(spec.origin).with_name("static")


def install_command(direct_url: str | None) -> str:
    """From where this package came, as pip recorded that, so that the two are of one version."""
    origin = json.loads(direct_url or "{}")
    if "vcs_info" in origin:
        return f'pip install "git+{origin["url"]}@{origin["vcs_info"]["commit_id"]}#subdirectory=designer"'
    if "dir_info" in origin:
        return f'pip install "{Path(url2pathname(urlsplit(origin["url"]).path), "designer")}"'
    return "pip install ./designer    # in a clone of the repository"
