"""Imports users' files for one run: each file once, afresh, and out of everyone else's sight.

The modules have their plain names, which pickle and dataclasses rely on, but they stand in
`sys.modules` only inside `with modules:`. Where several folders hold one name, `config` say, theirs
are `config@0` and `config@1`, and an `import config` gets the one in the importer's folder.
"""

import builtins
import contextlib
import gc
import importlib
import io
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from skyshoal.repeatable.monitor import Monitor
from skyshoal.repeatable.shared_state import SharedState

_DEEPEST_FILE, _MOST_OBJECTS = 5, 100_000
_SHARED = ModuleType, FunctionType, type
_BUFFERED = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom
_TURN = threading.RLock()
"""`sys.modules` belongs to the whole process, so runs in different threads take turns."""


def is_library(place: str) -> bool:
    return "site-packages" in place or "dist-packages" in place


def is_library_name(name: str) -> bool:
    """A user's `random.py` must not take the place of the library's."""
    if name in sys.stdlib_module_names or name.startswith(("skyshoal", "__")):
        return True
    spec = PathFinder.find_spec(name, list(filter(is_library, sys.path)))
    return spec is not None and spec.origin is not None


def import_roots(file: Path) -> list[Path]:
    """Where a file's imports are looked for: its folder, then the one that holds its package."""
    root, package = file.parent, ""
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, package = root.parent, root.name
    return [file.parent, root] if package and not is_library_name(package) else [file.parent]


class UserModules:
    def __init__(self, files: Iterable[Path], monitor: Monitor, shared: Iterable[str] = ()) -> None:
        """`files` are all that will be asked for. What the caller has already imported from the
        `shared` folders is used as it is."""
        self.monitor = monitor
        self.loaded: dict[str, ModuleType] = {}
        """By the file's real path."""
        self.working_folder: Path | None = None
        """If set, the current directory inside `with`."""
        self._searches = {file.parent: list(map(str, import_roots(file))) for file in files}
        self._roots = list(dict.fromkeys(r for each in self._searches.values() for r in each))
        self._path = [*sys.path, *(root for root in self._roots if root not in sys.path)]
        self._known_entries = set(self._path)
        self._offered: set[str] = set()
        for root in self._roots:
            self._offer(root)
        self._shared = tuple(os.path.join(folder, "") for folder in shared)
        self._homes: dict[str, str] = {}
        """The root of each top-level name that has been given out."""
        self._own: dict[str, ModuleType | None] = {}
        self._clashes: list[str] = []
        self._count = self._depth = 0

    def __enter__(self) -> None:
        _TURN.acquire()
        self._depth += 1
        if self._depth == 1:
            self.monitor.__enter__()
            if self._roots:
                self._show()
            if self.working_folder:
                self._outer_folder = os.getcwd()
                os.chdir(self.working_folder)

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        try:
            if not self._depth:
                if self.working_folder:
                    os.chdir(self._outer_folder)
                if self._roots:
                    self._hide()
                self.monitor.__exit__()
        finally:
            _TURN.release()

    def _show(self) -> None:
        modules = sys.modules
        if len(modules) != self._count:
            self._find_clashes()
        self._hidden = {name: modules.pop(name) for name in self._clashes if name in modules}
        for name, module in self._own.items():
            if module is not None:
                modules[name] = module
        self._outer_path, sys.path = sys.path, self._path
        self._outer_finders, sys.meta_path = sys.meta_path, [self, *sys.meta_path]

    def _hide(self) -> None:
        modules = sys.modules
        for name in self._own:
            self._own[name] = modules.pop(name, None)
        modules.update(self._hidden)
        self._count = len(modules)
        if len(sys.meta_path) != len(self._outer_finders) + 1:  # a library has added its own
            self._outer_finders[:] = [each for each in sys.meta_path if each is not self]
        self._path, sys.path, sys.meta_path = sys.path, self._outer_path, self._outer_finders

    def load(self, file: Path) -> ModuleType:
        with self:
            root = import_roots(file)[-1]
            top, *rest = file.with_suffix("").relative_to(root).parts
            spec = _find(top, str(root)) if top.isidentifier() else None
            if spec and (rest or spec.origin == str(file)) and not is_library_name(top):
                return importlib.import_module(".".join([self._name(top, str(root)), *rest]))
            # No import statement could reach this file.
            name = f"{file.stem.replace('.', '_')}@file{self._roots.index(str(file.parent))}"
            loader = _Loader(name, str(file), self, self._searches[file.parent])
            spec = spec_from_file_location(name, file, loader=loader)
            assert spec is not None
            self._own[name] = sys.modules[name] = module_from_spec(spec)
            loader.exec_module(sys.modules[name])
            return sys.modules[name]

    def watch_globals(self) -> None:
        """From now on, `monitor.check_globals` reports those that have changed."""
        whole = [(vars(module), vars(module)) for module in self.loaded.values()]
        self.monitor.shared_state = SharedState()
        self.monitor.shared_state.watch([*whole, *self.monitor.named_globals.values()])

    def flush_files(self) -> None:
        """Flushes the files that globals hold open. These modules end as cycles, and the collector
        may close such a file before its buffer."""
        namespaces = map(vars, self.loaded.values())
        level = [value for each in namespaces for name, value in each.items() if name[:2] != "__"]
        for _ in range(_DEEPEST_FILE):
            level = [each for each in level if not issubclass(type(each), _SHARED)][:_MOST_OBJECTS]
            for file in [each for each in level if type(each) in _BUFFERED]:
                with contextlib.suppress(OSError, ValueError):  # as Python does when it exits
                    file.flush()
            level = gc.get_referents(*level)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        """Python asks this first about every module that is not yet imported."""
        top = name.partition(".")[0]
        plain = top.partition("@")[0]
        if top not in self._homes:
            holders = [] if path or is_library_name(plain) else self._holders(plain, self._roots)
            if len(holders) > 1 and top == plain:
                raise ModuleNotFoundError(
                    f"both {holders[0]} and {holders[1]} hold {name!r}. Use an `import` statement "
                    "in a file beside the one that you mean",
                    name=name,
                )
            if top not in [self._name(plain, root) for root in holders]:
                return None
        root = self._homes[top]
        spec = PathFinder.find_spec(name, path) if path else _find(plain, root)
        if spec is None:
            return None
        if isinstance(spec.loader, SourceFileLoader):
            search = next((each for each in self._searches.values() if root in each), [root])
            folder = Path(spec.loader.path).parent
            loader = _Loader(name, spec.loader.path, self, self._searches.get(folder, search))
            spec = spec_from_file_location(name, spec.origin, loader=loader)
        elif spec.origin is None:  # a folder without `__init__.py`
            folders = list(spec.submodule_search_locations or ())
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = folders
        self._own[name] = None
        return spec

    def importer(self, search: list[str]) -> Callable[..., ModuleType]:
        """The `__import__` of the modules that look in these folders first."""
        names: dict[str, str] = {}

        def import_(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            with self:
                if not level:
                    top, dot, rest = name.partition(".")
                    if top not in names or names[top] not in sys.modules:
                        self._adopt_new_entries(search)
                        holders = self._holders(top, search)
                        own = holders and not is_library_name(top)
                        names[top] = self._name(top, holders[0]) if own else top
                    name = names[top] + dot + rest
                return builtins.__import__(name, globals, locals, fromlist, level)

        return import_

    def _name(self, plain: str, root: str) -> str:
        if plain in self._homes:
            has_plain_name = self._homes[plain] == root
        else:
            has_plain_name = len(self._holders(plain, self._roots)) < 2
        name = plain if has_plain_name else f"{plain}@{self._roots.index(root)}"
        self._homes[name] = root
        return name

    def _holders(self, name: str, roots: list[str]) -> list[str]:
        if name not in self._offered:
            return []
        specs = {root: spec for root in roots if (spec := _find(name, root))}
        # As in Python, a folder without `__init__.py` counts only if nothing else has its name.
        if regular := [root for root, spec in specs.items() if spec.origin]:
            return regular
        elsewhere = PathFinder.find_spec(name, [e for e in self._path if e not in self._roots])
        return [] if elsewhere and elsewhere.origin else list(specs)

    def _offer(self, root: str) -> None:
        sys.path_importer_cache.pop(root, None)  # it may list the folder as it once was
        if os.path.isdir(root):
            self._offered.update(entry.partition(".")[0] for entry in os.listdir(root))

    def _adopt_new_entries(self, search: list[str]) -> None:
        """Folders that a file has put on `sys.path` count as its own."""
        for entry in [each for each in sys.path if each not in self._known_entries]:
            self._known_entries.add(entry)
            root = os.path.realpath(entry)
            if not is_library(root):
                search.insert(len(search) if entry == sys.path[-1] else 0, root)
                if root not in self._roots:
                    self._roots.append(root)
                    self._offer(root)
                    self._count = 0

    def _find_clashes(self) -> None:
        """The caller's modules whose names the users' folders hold too."""
        tops = {name for name in self._offered & sys.modules.keys() if not is_library_name(name)}
        tops = {name for name in tops if self._holders(name, self._roots)}
        self._clashes = []
        for name, module in list(sys.modules.items()) if tops else ():
            if name.partition(".")[0] in tops:
                file = getattr(module, "__file__", None)
                if not (file and os.path.realpath(file).startswith(self._shared)):
                    self._clashes.append(name)


def _find(name: str, root: str) -> ModuleSpec | None:
    return PathFinder.find_spec(name, [root])


class _Loader(SourceFileLoader):
    """Uses no `.pyc` file, which can miss an edit made within the same second."""

    def __init__(self, name: str, path: str, modules: UserModules, search: list[str]) -> None:
        super().__init__(name, path)
        self._modules, self._search = modules, search

    def exec_module(self, module: ModuleType) -> None:
        modules, file = self._modules, os.path.realpath(self.path)
        if file in modules.loaded:  # under another name, such as `agent` and `scout.agent`
            sys.modules[self.name] = modules.loaded[file]
            return
        modules.loaded[file] = module
        own_builtins = vars(builtins) | {"__import__": modules.importer(self._search)}
        vars(module)["__builtins__"] = own_builtins
        try:
            source = self.get_data(self.path)
            exec(modules.monitor.compile(source, self.path, own_builtins), vars(module))
        except BaseException:
            del modules.loaded[file]
            raise
        if state := modules.monitor.shared_state:  # an agent has imported it while running
            state.watch([(vars(module), vars(module))])
