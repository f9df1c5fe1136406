"""Where the data folders that ship with the package are."""

from pathlib import Path
from typing import Literal


def bundled(name: Literal["patterns", "registry"]) -> Path:
    # The wheel carries a copy inside the package; a checkout keeps the only one at its top level.
    package = Path(__file__).parent
    in_checkout = package.parent.parent / name
    return in_checkout if package.parent.name == "src" and in_checkout.is_dir() else package / "_bundled" / name
