"""From a network's keys to its router's class and settings."""

from contextlib import AbstractContextManager, nullcontext
from difflib import get_close_matches
from typing import Any, NamedTuple

from skyshoal import ScenarioError
from skyshoal.errors import suggest
from skyshoal.hooks import resolve
from skyshoal.scenario import NetworkSpec, Plan, UserCode
from skyshoal.settings import dump, load
from skyshoal_routing.router import Router, RouterSettings


class Choice(NamedTuple):
    name: str
    kind: type[Router]
    settings: RouterSettings
    code: UserCode | None

    def running(self) -> AbstractContextManager[None]:
        """The router is called inside this."""
        return self.code.modules if self.code else nullcontext()


def has_router(spec: NetworkSpec[Any]) -> bool:
    """False too where the backend does the routing itself."""
    return spec.keys.get("routing", "none") not in ("none", *resolve(spec.backend.factory).routers)


def choose(spec: NetworkSpec[Any], plan: Plan) -> Choice:
    key, name, code = f"networks.{spec.name}.routing", spec.keys["routing"], None
    offered = plan.registry.offered("routers")
    if ":" in name:
        code = UserCode(name, key, plan.folder, plan.seed)
        name, kind = name.rpartition(":")[2], code.value
    elif name in offered:
        kind = resolve(offered[name].factory)
    else:
        raise ScenarioError(f"{key}: {_unknown(name, spec, plan)}")
    if not (isinstance(kind, type) and issubclass(kind, Router)):
        raise ScenarioError(f"{key}: {name} must be a subclass of `skyshoal_routing.Router`")
    if kind.route is Router.route:
        raise ScenarioError(f"{key}: {name} needs a method `route(self, packet, sender)`")
    if not issubclass(kind.Settings, RouterSettings):
        raise ScenarioError(f"{key}: {name}.Settings must be a subclass of `RouterSettings`")
    return Choice(name, kind, _settings(kind, name, spec, plan), code)


def check(plan: Plan) -> Plan:
    """Refuses what is wrong, and completes the scenario that is stored with the run."""
    offered = plan.registry.offered("routers")
    for spec in plan.networks.values():
        stored, known = plan.table["networks"][spec.name], list(offered)
        choice = choose(spec, plan) if has_router(spec) else None
        if choice:
            known = list(dict.fromkeys([*known, choice.name]))
            _check_spelling(choice.name, spec, known)
            stored.setdefault("routers", {})[choice.name] = dump(choice.settings)
            if choice.code:
                stored["routing"] = choice.code.reference
        for name in spec.keys.get("routers", ()):
            if name in offered:
                _settings(resolve(offered[name].factory), name, spec, plan)
            # A capital marks a class of the user's, which a sweep may use in other runs.
            elif name not in known and not name[:1].isupper():
                raise ScenarioError(
                    f"networks.{spec.name}.routers.{name}: no such router. {suggest(name, known)}"
                )
    return plan


def _check_spelling(chosen: str, spec: NetworkSpec[Any], known: list[str]) -> None:
    """A table meant for the chosen router must not pass for that of another class."""
    tables = spec.keys.get("routers", {})
    others = {name.lower(): name for name in tables if name not in known}
    if chosen not in tables and (near := get_close_matches(chosen.lower(), others, 1, 0.8)):
        raise ScenarioError(
            f"networks.{spec.name}.routers.{others[near[0]]}: the router is {chosen!r}. Did you "
            f"mean that? If this table is another router's, add an empty one for {chosen!r}."
        )


def _settings(kind: type[Router], name: str, spec: NetworkSpec[Any], plan: Plan) -> RouterSettings:
    table = spec.keys.get("routers", {}).get(name, {})
    return load(kind.Settings, table, f"networks.{spec.name}.routers.{name}", plan.folder)


def _unknown(name: str, spec: NetworkSpec[Any], plan: Plan) -> str:
    for backend in plan.registry.networks.values():
        try:
            if name in resolve(backend.factory).routers:
                return f'{name!r} needs backend = "{backend.name}", not {spec.backend.name!r}'
        except ImportError:
            continue
    known = ["none", *plan.registry.offered("routers"), *resolve(spec.backend.factory).routers]
    return f'no router {name!r}. For your own, write "file.py:Class". {suggest(name, known)}'
