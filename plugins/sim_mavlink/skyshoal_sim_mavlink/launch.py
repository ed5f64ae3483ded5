"""Starts one SITL process, with nothing open to other machines."""

import math
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from skyshoal.backend import Child
from skyshoal.scenario import Origin, VehicleSpec
from skyshoal_common.geo import to_geodetic
from skyshoal_common.telemetry import system_id
from skyshoal_sim_mavlink import enclosure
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
    enclosed: bool


def launch(
    spec: VehicleSpec[ArduPilotSettings], origin: Origin, folder: Path, cleanup: ExitStack
) -> Launched:
    lines = (f"{name} {value:.10g}\n" for name, value in parameters(spec.settings).items())
    (folder / "defaults.parm").write_text("".join(lines))
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            launcher = [sys.executable, "-IS", enclosure.__file__, theirs.fileno()]
            child = Child(
                f"the autopilot of vehicle {spec.id}",
                [*launcher, spec.settings.source, *_command(spec, origin)],
                folder / "output.txt",
                cwd=folder,
                pass_fds=[theirs.fileno()],
            )
        cleanup.callback(child.stop)
        # Blocked on its physics, it would sit out the grace that follows a polite signal.
        cleanup.callback(child.process.kill)
        child.wait_for_file(ours)
        verdict, descriptors, *_ = socket.recv_fds(ours, 16, 2)
    if not descriptors:
        child.check(grace=2)
        raise child.error("could not start")
    mavlink, physics = (cleanup.enter_context(socket.socket(fileno=each)) for each in descriptors)
    return Launched(child, mavlink, physics, verdict == enclosure.ENCLOSED)


def _command(spec: VehicleSpec[ArduPilotSettings], origin: Origin) -> list[object]:
    settings = spec.settings
    lat, lon, alt = to_geodetic(origin, spec.position.east, spec.position.north, 0.0)
    if settings.vehicle == "sub":
        alt = 0  # SITL's water ends at sea level
    options: dict[str, object] = {
        "home": f"{lat:.8f},{lon:.8f},{alt},{math.degrees(spec.heading)}",
        "sysid": system_id(spec.id),
        "defaults": "defaults.parm",
        "serial0": f"udpclient:127.0.0.1:{enclosure.MAVLINK_PORT}",
        # By default these listen on every interface.
        **{f"serial{number}": "none" for number in (1, 2, 5, 6, 7, 8)},
        # So would the receiver, which cannot be switched off. Given a port of ours, it stays shut.
        "rc-in-port": enclosure.MAVLINK_PORT,
    }
    if settings.source == "lockstep":
        options |= {"model": "JSON:127.0.0.1", "sim-port-out": enclosure.PHYSICS_PORT}
        options |= {"rate": FRAMES_A_LOOP * settings.loop_rate, "start-time": LOCKSTEP_EPOCH}
    elif settings.source == "sitl":
        options |= {"model": settings.model or MODELS[settings.vehicle], "speedup": BOOT_SPEEDUP}
    else:
        options["model"] = "xplane"
    words = (word for name, value in options.items() for word in (f"--{name}", value))
    return [find_binary(settings), *words]
