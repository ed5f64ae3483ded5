"""Writes api.md and plugin-api.md from the source. With "--check", exits 1 if either is stale.

It reads the source, since Python keeps neither the text under an attribute nor a method's own
spelling of its signature.
"""

import ast
import inspect
import itertools
import re
import sys
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
PLUGINS = sorted(
    each.module for each in entry_points(group="skyshoal") if each.module.startswith("skyshoal_")
)
PAGES = {
    "api.md": (
        "API reference",
        ["skyshoal", *(name for name in PLUGINS if hasattr(import_module(name), "__all__"))],
    ),
    "plugin-api.md": (
        "API reference for plugins",
        [f"skyshoal.{name}" for name in ("hooks", "backend", "scenario", "hosting", "testing")],
    ),
}


@cache
def parse(module):
    return ast.parse(Path(import_module(module).__file__).read_text(encoding="utf-8"))


def statements(body):
    """Each statement, with the text that stands under it if it is an assignment."""
    for statement, following in itertools.pairwise([*body, None]):
        text = ""
        if isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant):
            text = inspect.cleandoc(str(following.value.value))
        yield statement, text


def name_of(statement):
    match statement:
        case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
            return ast.unparse(target).removeprefix("self.")
    return getattr(statement, "name", "")


def is_public(name):
    return name.isidentifier() and not name.startswith("_")


def definition(module, name):
    """The statement that defines a module's name, and its text, through any imports."""
    for statement, text in statements(parse(module).body):
        if name_of(statement) == name:
            return statement, text
    for statement in ast.walk(parse(module)):
        if isinstance(statement, ast.ImportFrom) and statement.module.startswith("skyshoal"):
            for alias in statement.names:
                if (alias.asname or alias.name) == name:
                    return definition(statement.module, alias.name)
    raise LookupError(f"{module} neither defines nor imports {name}")


def signature(function, name=None):
    parameters = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(function.args))
    parameters = re.sub(r"(: [^=]+?)=", r"\1 = ", parameters)
    returns = f" -> {ast.unparse(function.returns)}" if function.returns and not name else ""
    if {"property", "cached_property"} & {ast.unparse(d) for d in function.decorator_list}:
        return function.name + returns.replace(" ->", ":")
    prefix = "async " * isinstance(function, ast.AsyncFunctionDef)
    return f"{prefix}{name or function.name}({parameters}){returns}"


def variable(statement):
    """A value is shown only if it is a plain default, and not what `__init__` computes."""
    shown = name_of(statement)
    if isinstance(statement, ast.AnnAssign):
        shown += f": {ast.unparse(statement.annotation)}"
    value = statement.value
    if isinstance(value, ast.Call) and ast.unparse(value.func) == "setting":
        value = value.args[0]
    is_plain = isinstance(value, ast.Constant | ast.UnaryOp | ast.Tuple)
    if is_plain and not ast.unparse(statement).startswith("self."):
        shown += f" = {ast.unparse(value)}"
    return shown


def setting_text(statement):
    match statement.value:
        case ast.Call(func=ast.Name("setting"), args=[_, ast.Constant(text), *_]):
            return text
    return ""


def members(kind):
    """By name, the declaration and text of a class's public members, inherited ones included."""
    found = {}
    for owner in (each for each in kind.__mro__ if each.__module__.startswith("skyshoal")):
        body = definition(owner.__module__, owner.__name__)[0].body
        entries = list(statements(body))
        for method in (each for each in body if name_of(each) == "__init__"):
            entries += [
                (statement, text)
                for statement, text in statements(method.body)
                if ast.unparse(statement).startswith("self.")
            ]
        for statement, text in entries:
            if not is_public(name := name_of(statement)):
                continue
            if isinstance(statement, FUNCTIONS):
                entry = signature(statement), ast.get_docstring(statement) or ""
            elif isinstance(statement, ast.ClassDef):
                entry = name, ast.get_docstring(statement) or ""
            else:
                entry = variable(statement), text or setting_text(statement)
            declaration, earlier_text = found.get(name, entry)
            found[name] = declaration, earlier_text or entry[1]
    return found


def item(declaration, text):
    return f"- `{declaration}`" + (f"<br>{' '.join(text.split())}" if text else "")


def describe(module, name):
    statement, text = definition(module, name)
    declaration, listing = name, []
    if isinstance(statement, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, statement.bases))
        declaration = f"class {name}({bases})" if bases else f"class {name}"
        text = ast.get_docstring(statement)
        for method in statement.body:
            if name_of(method) == "__init__":
                listing.append(item(signature(method, name), ast.get_docstring(method)))
        listing += itertools.starmap(item, members(getattr(import_module(module), name)).values())
    elif isinstance(statement, FUNCTIONS):
        declaration, text = signature(statement), ast.get_docstring(statement)
    else:
        declaration = ast.unparse(statement)
    return [f"### {name}", f"`{declaration}`", text, "\n".join(listing)]


def public_names(module):
    defined = filter(is_public, map(name_of, parse(module).body))
    return getattr(import_module(module), "__all__", None) or list(defined)


def page(title, modules):
    parts = [f"# {title}", "Made from the source by `make docs`. Units are SI unless a name says."]
    for module in modules:
        names = public_names(module)
        parts += [f"## {module}", ast.get_docstring(parse(module)).split("\n\n")[0]]
        for name in names:
            parts += describe(module, name)
    return "\n\n".join(filter(None, parts)) + "\n"


for file, contents in PAGES.items():
    path, text = Path(__file__).with_name(file), page(*contents)
    if "--check" not in sys.argv:
        path.write_text(text, encoding="utf-8")
    elif path.read_text(encoding="utf-8") != text:
        sys.exit(f"{file} is out of date: run `make docs`")
