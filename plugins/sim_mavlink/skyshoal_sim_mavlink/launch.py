"""Starts one SITL process, with nothing open to other machines."""

import math
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from skyshoal import Vec3
from skyshoal.backend import Child
from skyshoal.scenario import Origin, VehicleSpec
from skyshoal_common.geo import to_geodetic
from skyshoal_common.launcher import Launcher, port_of
from skyshoal_common.telemetry import system_id
from skyshoal_sim_mavlink.lockstep import FRAMES_A_LOOP
from skyshoal_sim_mavlink.sitl import MODELS, ArduPilotSettings, find_binary, parameters

BOOT_SPEEDUP = 20
LOCKSTEP_EPOCH = 1_735_732_800
"""Noon on 1 January 2025. GPS time reaches the estimator, so it must be the same in every run."""


class Launched(NamedTuple):
    child: Child
    mavlink: socket.socket
    physics: socket.socket
    """Where it sends its motor outputs, in lockstep."""
    isolated: bool


def launch(
    spec: VehicleSpec[ArduPilotSettings],
    origin: Origin,
    folder: Path,
    cleanup: ExitStack,
    ground: float = 0.0,
) -> Launched:
    """`ground` is the `up` at which it starts."""
    home = spec.position._replace(up=ground)
    lines = (f"{name} {value:.10g}\n" for name, value in parameters(spec.settings).items())
    (folder / "defaults.parm").write_text("".join(lines))
    # SITL takes physics from any sender on any interface, and has no option against it.
    launcher = Launcher(
        f"the autopilot of vehicle {spec.id}",
        folder / "output.txt",
        cleanup,
        udp=2,
        isolate=spec.settings.source != "xplane",  # X-Plane runs outside the namespace
        batch=spec.settings.source == "lockstep",
    )
    # Blocked on its physics, it would sit out the grace that follows a polite signal.
    cleanup.callback(launcher.child.process.kill)
    mavlink, physics = launcher.sockets
    launcher.run(_command(spec, home, origin, port_of(mavlink), port_of(physics)))
    return Launched(launcher.child, mavlink, physics, launcher.isolated)


def _command(
    spec: VehicleSpec[ArduPilotSettings],
    home: Vec3,
    origin: Origin,
    mavlink_port: int,
    physics_port: int,
) -> list[object]:
    settings = spec.settings
    lat, lon, alt = to_geodetic(origin, *home)
    if settings.vehicle == "sub":
        alt = 0  # SITL's water ends at sea level
    options: dict[str, object] = {
        "home": f"{lat:.8f},{lon:.8f},{alt},{math.degrees(spec.heading)}",
        "sysid": system_id(spec.id),
        "defaults": "defaults.parm",
        "serial0": f"udpclient:127.0.0.1:{mavlink_port}",
        # By default these listen on every interface.
        **{f"serial{number}": "none" for number in (1, 2, 5, 6, 7, 8)},
        # So would the receiver, which cannot be switched off. Given a port of ours, it stays shut.
        "rc-in-port": mavlink_port,
    }
    if settings.source == "lockstep":
        options |= {"model": "JSON:127.0.0.1", "sim-port-out": physics_port}
        options |= {"rate": FRAMES_A_LOOP * settings.loop_rate, "start-time": LOCKSTEP_EPOCH}
    elif settings.source == "sitl":
        options |= {"model": settings.model or MODELS[settings.vehicle], "speedup": BOOT_SPEEDUP}
    else:
        options["model"] = "xplane"
    words = (word for name, value in options.items() for word in (f"--{name}", value))
    return [find_binary(settings), *words]
