"""Import a project's handlers."""

import hashlib
import importlib
import importlib.util
import logging
import sys
import traceback
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import FunctionType, ModuleType

from maestro_queues.errors import Invalid
from maestro_queues.handlers.declaration import DECLARATIONS, Handlers


class BadHandlers(Invalid):
    """The handlers cannot be imported."""


def load_handlers(root: Path, name: str | None) -> Handlers:
    """From a file in the project, or an importable module. Either may import the modules beside it."""
    if name is None:
        return Handlers()
    is_file = name.endswith(".py")
    if is_file and not (root / name).is_file():
        raise BadHandlers(f"The handlers file {root / name} does not exist.")
    for folder in (root, (root / name).parent) if is_file else (root,):
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
    try:
        # Standard output is for results.
        with redirect_stdout(sys.stderr):
            module = _import_file((root / name).resolve()) if is_file else importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise BadHandlers(f"The handlers in {name} cannot be imported: {_describe(error, root)}") from error
    # Left alone, Python drops INFO lines before the item's log could see them.
    logger = logging.getLogger(module.__name__)
    logger.setLevel(logger.level or logging.INFO)
    # A wrapper made with functools.wraps carries the declarations of the function inside it, and is the one to call.
    return Handlers(
        replace(declared, function=value, origin=(root, name))
        for value in list(vars(module).values())
        if isinstance(value, FunctionType) or hasattr(type(value), "__get__")
        for declared in getattr(value, DECLARATIONS, ())
    )


def _import_file(path: Path) -> ModuleType:
    """Once per content, so that a queue and a dispatcher that share the file share its globals."""
    source = path.read_bytes()
    name = f"{path.stem}_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _describe(error: BaseException, root: Path) -> str:
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).is_relative_to(root)]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
