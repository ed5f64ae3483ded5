"""`skyshoal new-plugin`: fills in the files of `templates/`."""

import importlib.util
import re
import shlex
from enum import StrEnum
from pathlib import Path
from string import Template
from typing import Annotated

import attrs
import typer

from skyshoal import ScenarioError, __version__
from skyshoal.hooks import API_VERSION
from skyshoal.registry import Registry
from skyshoal.scenario import Group, Shared

_TEMPLATES = Path(__file__).parent / "templates"


class Kind(StrEnum):
    network = "network"
    vehicle = "vehicle"
    sensor = "sensor"
    agent = "agent"
    router = "router"


def new_plugin(
    kind: Kind,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Its name is the backend's.")],
) -> None:
    """Start a plugin: a package that installs, runs and passes its tests as it is."""
    name = re.sub(r"[^\w-]+", "_", folder.resolve().name, flags=re.ASCII).strip("_-")
    package = "skyshoal_" + name.lower().replace("-", "_").removeprefix("skyshoal_")
    if not name:
        raise ScenarioError(f"{folder}: the plugin is named after it, so use a-z, 0-9, - and _")
    # A backend's name is also a key of its table, for the settings that apply to it alone.
    keys = {*attrs.fields_dict(Group), *attrs.fields_dict(Shared)} if kind != Kind.agent else ()
    if name in (*keys, *Registry().offered(f"{kind}s")) or importlib.util.find_spec(package):
        raise ScenarioError(f"the name {name!r} is taken. Give the folder another.")
    words = {"name": name, "package": package, "distribution": package.replace("_", "-")}
    words |= {"kind": kind, "api": str(API_VERSION), "version": __version__}
    try:
        if folder.exists() and any(folder.iterdir()):
            raise ScenarioError(f"{folder} is not empty. Name a new or empty folder.")
        for source in (_TEMPLATES / "every", _TEMPLATES / kind):
            for template in source.rglob("*.tmpl"):
                place = str(template.relative_to(source).with_suffix(""))
                path = folder / place.replace("package", package)
                path.parent.mkdir(parents=True, exist_ok=True)
                text = Template(template.read_text(encoding="utf-8")).substitute(words)
                path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ScenarioError(f"cannot write into {folder}: {error.strerror}") from None
    print(
        f"Made the {kind} {name!r}. Next:\n  cd {shlex.quote(str(folder))}\n"
        '  pip install --editable ".[test]"\n  pytest\n  skyshoal run scenario.toml'
    )
