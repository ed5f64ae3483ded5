"""Finds the files that a scenario and its agents' code name, without running anything."""

import ast
import glob
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from skyshoal.scenario.modules import import_roots, is_library_name

MOST_IN_A_FOLDER = 10_000
_PATH_MAKERS = ("Path", "path.join", "path.abspath", "path.realpath")
_PACKAGE_READERS = (
    "resources.files",
    "resources.read_text",
    "resources.open_text",
    "pkgutil.get_data",
)


class _Mentions(NamedTuple):
    modules: set[str]
    """Relative ones start with dots."""
    patterns: set[str]
    """For `glob`. A folder's ends with a slash."""
    folders_to_import_from: set[str]


def texts(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Every text in a table, after its dotted key."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(item, f"{key}.{name}")


def code_file(text: str) -> str:
    """The file of `file.py:name`, or nothing."""
    place = text.rpartition(":")[0]
    return place if place.endswith(".py") else ""


def named(text: str, folder: Path) -> Iterator[Path]:
    """What a relative path names. A folder needs a final slash, since any word might name one."""
    if not os.path.isabs(text):
        yield from _matching(glob.escape(text), folder)


def files_in(folder: Path) -> Iterator[Path]:
    """Earlier runs and hidden folders are left out."""
    for parent, folders, files in os.walk(folder):
        if "run.mcap" in files or "summary.json" in files:
            folders.clear()
            continue
        folders[:] = sorted(f for f in folders if f != "__pycache__" and not f.startswith("."))
        yield from (path for name in sorted(files) if (path := Path(parent, name)).is_file())


def follow(files: Iterable[Path]) -> tuple[set[Path], set[Path], set[str]]:
    """These Python files with all that they import, the data that they name beside themselves,
    and every pattern that they name."""
    pending = [(file, tuple(import_roots(file))) for file in files]
    everyones = tuple(root for _, roots in pending for root in roots)
    code: set[Path] = set()
    data: set[Path] = set()
    patterns: set[str] = set()
    while pending:
        file, roots = pending.pop()
        if file in code or not file.is_file():
            continue
        code.add(file)
        packages = file.parents[: file.parents.index(import_roots(file)[-1])]
        pending += [(package / "__init__.py", roots) for package in packages]
        mentions = _mentions(file.read_bytes())
        patterns |= mentions.patterns
        for pattern in mentions.patterns:
            for folder in {file.parent, roots[0], import_roots(file)[-1]}:
                data.update(_matching(pattern, folder))
        added = [Path(os.path.normpath(file.parent / f)) for f in mentions.folders_to_import_from]
        roots = (*roots, *added)
        for module in mentions.modules:
            pending += [(each, roots) for each in _module_files(module, file, roots, everyones)]
    return code, data - code, patterns


def matching(patterns: Iterable[str], folder: Path) -> set[Path]:
    return {path for pattern in patterns for path in _matching(pattern, folder)}


def _matching(pattern: str, folder: Path) -> Iterator[Path]:
    if "\0" in pattern:
        return
    for name in glob.glob(pattern, root_dir=folder):
        path = Path(os.path.normpath(folder / name))
        if os.path.isfile(path):
            yield path
        elif pattern.endswith("/") and not folder.is_relative_to(path):
            yield from islice(files_in(path), MOST_IN_A_FOLDER)


def _module_files(
    module: str, importer: Path, own: tuple[Path, ...], others: tuple[Path, ...]
) -> list[Path]:
    name = module.lstrip(".")
    if level := len(module) - len(name):
        own, others = tuple(importer.parents)[level - 1 : level], ()
    top = name.partition(".")[0]
    for root in (*own, *others) if top else ():
        path = root / top
        found = path.is_dir() or os.path.isfile(f"{path}.py")
        if found and (level or not is_library_name(top)):
            inside = [each for each in files_in(path) if each.suffix == ".py"]
            return [Path(f"{path}.py"), *inside]
    return []


@lru_cache(maxsize=256)
def _mentions(source: bytes) -> _Mentions:
    found = _Mentions(set(), set(), set())
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # whoever imports it reports that
        return found
    variables = {
        node.targets[0].id: node.value
        for node in tree.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    skipped: set[ast.AST] = set()
    """Parts of longer paths, and paths that are no input."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                found.modules.update(alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                parts = [module] if module else [alias.name for alias in names]
                found.modules.update("." * level + part for part in parts)
            case ast.Call(function, [*_, last]) if _name(function).startswith("sys.path."):
                found.folders_to_import_from.add(_pattern(last, variables))
                skipped.update(ast.walk(last))
            case ast.Call(function, [ast.Constant(str(name)), *_]) if "import" in _name(function):
                found.modules.add(name)
            case ast.BinOp(left, ast.Div()) | ast.Call(ast.Attribute(left, "joinpath")):
                skipped.add(left)
            case ast.Call(function, arguments, keywords) if _writes(node):
                given = [function, *arguments, *(keyword.value for keyword in keywords)]
                skipped.update(part for each in given for part in ast.walk(each))
        if node not in skipped and _is_specific(pattern := _pattern(node, variables)):
            found.patterns.add(pattern)
            if isinstance(node, ast.BinOp | ast.Call):  # plainly a path, so it may be a folder
                found.patterns.add(f"{pattern}/")
    return found


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _reads_package(function: str) -> bool:
    return function == "files" or function.endswith(_PACKAGE_READERS)


def _writes(call: ast.Call) -> bool:
    name = _name(call.func).rpartition(".")[2]
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    modes = {each.value for each in given if isinstance(each, ast.Constant)}
    if name == "open":
        return not modes.isdisjoint({"w", "wb", "wt", "a", "ab", "at", "x", "xb"})
    return name.startswith(("write_", "save", "to_csv", "to_json", "to_parquet", "mkdir"))


def _is_specific(pattern: str) -> bool:
    """`f"{a}{b}"` and `f"v{a}"` must not name every file that they could."""
    if "*" in pattern and "/" not in pattern.lstrip("./") and not re.search(r"\.\w+$", pattern):
        return False
    first = next((part for part in pattern.split("/") if part not in (".", "..")), "")
    return bool(first.strip("*.")) and len(pattern) < 256 and not os.path.isabs(pattern)


def _pattern(node: ast.AST, variables: dict[str, ast.expr]) -> str:
    """The path that an expression makes, from its file's folder, with * for what is not known."""

    def of(part: ast.AST) -> str:
        return _pattern(part, variables)

    match node:
        case ast.Constant(str(text)):
            return glob.escape(text)
        case ast.JoinedStr(parts):
            return "".join(map(of, parts))
        case ast.Name("__file__"):
            return "./file"
        case ast.Name(name) if name in variables:
            return _pattern(variables[name], {k: v for k, v in variables.items() if k != name})
        case ast.BinOp(left, ast.Div(), right):
            return f"{of(left)}/{of(right)}"
        case ast.Attribute(inner, "parent") | ast.Call(ast.Attribute(attr="dirname"), [inner]):
            return os.path.normpath(f"{of(inner)}/..")
        case ast.Subscript(ast.Attribute(inner, "parents"), ast.Constant(int(steps))):
            return os.path.normpath(of(inner) + "/.." * min(steps + 1, 20))
        case ast.Call(ast.Attribute(inner, "resolve" | "absolute")):
            return of(inner)
        case ast.Call(ast.Attribute(inner, "glob"), [ast.Constant(str(wanted))]):
            return f"{of(inner)}/{wanted}"
        case ast.Call(function, parts) if parts and _name(function).endswith(_PATH_MAKERS):
            return "/".join(map(of, parts))
        case ast.Call(function, [package, *parts]) if _reads_package(_name(function)):
            is_named = isinstance(package, ast.Constant)
            return "/".join([of(package).replace(".", "/") if is_named else ".", *map(of, parts)])
        case ast.Call(ast.Attribute(inner, "joinpath"), parts):
            return "/".join(map(of, [inner, *parts]))
        case ast.Call(ast.Attribute(inner, "with_name"), [name]):
            return f"{os.path.dirname(of(inner)) or '.'}/{of(name)}"
        case ast.Call(ast.Name("str"), [inner]) if of(inner) != "*":
            return of(inner)
    return "*"
