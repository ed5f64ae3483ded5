"""Decides which components a run has and where each runs, builds them, and closes them again."""

from contextlib import ExitStack
from typing import Any

import attrs

from skyshoal.backend import Component, Control, Role, RunInfo, Stage, Transport
from skyshoal.backend.component import close_all
from skyshoal.hooks import resolve
from skyshoal.kernel.bus import Bus
from skyshoal.scenario import Scenario


def build(role: Role, run: RunInfo) -> Component:
    registry = run.plan.registry
    announced = registry.components.get(role.kind) or registry.agent_forms[role.kind]
    component: Component = resolve(announced.factory)(role, run)
    return component


class Placement:
    """A role runs in this process unless a transport claims it."""

    def __init__(self, run: RunInfo, control: Control, source: Scenario) -> None:
        registry = run.plan.registry
        self.local: list[Component] = []
        self.problems: list[str] = []
        """What went wrong in closing."""
        self.transports: dict[str, Transport] = {
            name: resolve(factory)(name, run, control, source)
            for name, options, factory in registry.transports.values()
            if any(option in run.options for option in options)
        }
        forms = [registry.agent_forms[name] for name in dict.fromkeys(run.plan.forms.values())]
        kinds: list[Any] = [*registry.components.values(), *forms]
        roles = [role for each in kinds for role in resolve(each.factory).roles(each.name, run)]
        for transport in self.transports.values():
            roles = transport.claim(roles)
        self._run, self._roles = run, _with_inline_networks(roles, run)

    def attach(self, bus: Bus, cleanup: ExitStack) -> None:
        for transport in self.transports.values():
            cleanup.callback(transport.close)
        cleanup.callback(self._close)
        for transport in self.transports.values():
            transport.open(bus)
        for role in self._roles:
            if role.transport:
                self.transports[role.transport].attach(role)
            else:
                self.local.append(build(role, self._run))
                bus.attach_local(role, self.local[-1])

    def _close(self) -> None:
        # Everyone is told first, so that the vehicles of all hosts land at the same time.
        for transport in self.transports.values():
            transport.dismiss()
        self.problems += close_all(self.local)
        for transport in self.transports.values():
            self.problems += transport.wait_for_closing()


def _with_inline_networks(roles: list[Role], run: RunInfo) -> list[Role]:
    """Gives a run's only host of agents the networks that can run inside it."""
    hosts = [role for role in roles if role.stage == Stage.AGENTS]
    if len(hosts) != 1 or hosts[0].transport:
        return roles
    local = {role.name for role in roles if not role.transport}
    inline = {
        f"network/{name}": name
        for name, spec in run.plan.networks.items()
        if f"network/{name}" in local
        and resolve(spec.backend.factory).inline
        and not spec.shared.costs_energy  # always due, it would hide a deadlock of its host
    }
    others = [role for role in roles if role.name not in inline and role is not hosts[0]]
    return [*others, attrs.evolve(hosts[0], networks=tuple(inline.values()))]
