"""Import a project's handlers."""

import hashlib
import importlib
import importlib.util
import inspect
import logging
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from maestro_queues.errors import Invalid
from maestro_queues.handlers.declaration import DECLARATIONS, Handler, Handlers
from maestro_queues.handlers.resources import RESOURCE, Resource, takes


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
    _let_info_through(module, root)
    # A wrapper made with functools.wraps carries the declarations of the function inside it, and is the one to call.
    handlers: list[Handler] = []
    resources: list[Resource] = []
    for label, value in list(vars(module).items()):
        for each in _declared(value, DECLARATIONS) or ():
            handlers.append(replace(each, function=_takes_a_task(value, label, name), origin=(root, name)))
        if isinstance(resource := _declared(value, RESOURCE), Resource):
            if not (takes(value, 0) or takes(value, 1)):
                raise BadHandlers(f"The resource {label} in {name} must be def {label}() or def {label}(slot).")
            resources.append(replace(resource, function=value, origin=(root, name)))
    return Handlers(handlers, resources, script_engine=vars(module).get("script_engine"))


def _declared(value: object, attribute: str) -> Any:
    # Any other global may be a lazy proxy, which connects or raises when it is asked for an attribute.
    look = getattr if hasattr(type(value), "__get__") else inspect.getattr_static
    return look(value, attribute, None)


def _takes_a_task(function: Callable[..., Any], label: str, source: str) -> Callable[..., Any]:
    """Otherwise every item in the queue would fail, one after another."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(None)
    except ValueError:
        pass  # Python cannot tell the signature of some compiled functions.
    except TypeError:
        raise BadHandlers(f"The handler {label} in {source} must take one argument: def {label}(task).") from None
    return function


def _let_info_through(module: ModuleType, root: Path) -> None:
    """Left alone, Python drops INFO lines before the item's log could see them. Libraries stay as they are."""
    for name in list(logging.root.manager.loggerDict):
        file = inspect.getattr_static(sys.modules.get(name), "__file__", None)
        if isinstance(file, str) and Path(file).is_relative_to(root) and "site-packages" not in Path(file).parts:
            _default_to_info(name)
    _default_to_info(module.__name__)


def _default_to_info(name: str) -> None:
    logger = logging.getLogger(name)
    logger.setLevel(logger.level or logging.INFO)


def _import_file(path: Path) -> ModuleType:
    """Once per content, and as the module that `import handlers` gives.

    So a queue and a dispatcher that share the file share its globals, and what a test patches is what runs.
    """
    source = path.read_bytes()
    name = f"{path.stem}_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    holder = sys.modules.get(path.stem)
    held = holder is not None and _is_file(getattr(holder, "__file__", None), path)
    if holder is not None and held and holder.__name__ == path.stem:
        return holder
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Not through the loader, whose cache misses an edit that keeps the file's size and second.
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    if held or (path.stem not in sys.modules and path.stem.isidentifier() and _imports_as_its_stem(path)):
        sys.modules[path.stem] = sys.modules[name]
    return sys.modules[name]


def _imports_as_its_stem(path: Path) -> bool:
    spec = importlib.util.find_spec(path.stem)
    return spec is not None and _is_file(spec.origin, path)


def _is_file(name: str | None, path: Path) -> bool:
    return name is not None and Path(name).resolve() == path


def _describe(error: BaseException, root: Path) -> str:
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).is_relative_to(root)]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
