"""`skyshoal xplane-standin`: serves stand-ins until it is stopped."""

import contextlib
import importlib.util
import selectors
import socket
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from skyshoal import BackendError, ScenarioError
from skyshoal.hooks import Finding
from skyshoal.scenario import Origin
from skyshoal_common.addresses import split_address
from skyshoal_sim_xplane.addresses import BEACON, open_udp

if TYPE_CHECKING:
    from skyshoal_sim_xplane.standin.simulator import StandIn

_HOME = Origin()
_USUAL_ROWS = (1, 3, 4, 13, 16, 17, 20, 21, 37, 38, 39, 136)
"""What ArduPilot reads. Its request has room for only eight of them."""


def find_jsbsim() -> Finding:
    if importlib.util.find_spec("jsbsim"):
        return Finding(True, "JSBSim is installed")
    return Finding(False, "the X-Plane stand-in needs JSBSim", "pip install jsbsim")


def standin(
    aircraft: Annotated[
        Literal["helicopter", "fixed_wing"], Option(help="A Bell AH-1S or a Cessna 172P.")
    ] = "helicopter",
    count: Annotated[int, Option(min=1, max=200, help="How many simulators.")] = 1,
    bind: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, Option(min=0, max=65_000, help="The first port; 0 takes free ones.")
    ] = 49000,
    version: Annotated[int, Option(min=10, max=12, help="The X-Plane to imitate.")] = 12,
    fps: Annotated[float, Option(min=1, max=1000, help="Frames a second.")] = 60,
    lat: Annotated[float, Option(min=-89, max=89, help="Where the aircraft stand.")] = _HOME.lat,
    lon: Annotated[float, Option(min=-180, max=180)] = _HOME.lon,
    alt: Annotated[float, Option(min=-500, max=9000, help="The ground's elevation.")] = _HOME.alt,
    heading: Annotated[float, Option(min=-360, max=360, help="In degrees.")] = 0,
    data_to: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Send DATA there, as ArduPilot expects.")
    ] = None,
    beacon: Annotated[bool, Option("--beacon", help="Announce itself by multicast.")] = False,
    lockstep: Annotated[
        bool, Option("--lockstep", help="Make a frame only when Skyshoal asks for one.")
    ] = False,
    ignore_controls: Annotated[
        bool, Option("--ignore-controls", help="Rehearse a simulator that takes no input.")
    ] = False,
) -> None:
    """Speak X-Plane's UDP protocol over JSBSim's flight models."""
    if not (found := find_jsbsim()).ok:
        raise BackendError(f"{found.detail}: {found.remedy}")
    from skyshoal_sim_xplane.standin.airframes import Cobra, Skyhawk
    from skyshoal_sim_xplane.standin.simulator import StandIn

    try:
        listener = split_address(data_to, default_port=49001) if data_to else None
    except ValueError as error:
        raise ScenarioError(f"--data-to: {error}") from None
    if listener and count > 1:
        raise ScenarioError("--data-to takes one simulator's DATA. Start one stand-in for each.")
    with contextlib.ExitStack() as sockets, contextlib.suppress(KeyboardInterrupt):
        simulators = []
        for index in range(count):
            udp = sockets.enter_context(open_udp(bind, port and port + index, "--bind and --port"))
            udp.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, _own_address(udp))
            udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**21)
            airframe = (Cobra if aircraft == "helicopter" else Skyhawk)(lat, lon, alt, heading)
            simulator = StandIn(airframe, udp, version, fps)
            simulator.lockstep, simulator.ignores_controls = lockstep, ignore_controls
            if listener:
                simulator.data_to, simulator.rows = listener, set(_USUAL_ROWS)
                simulator.datarefs["sim/flightmodel/controls/parkbrake"] = 0
            simulators.append(simulator)
        for simulator in simulators:
            print("listening on {}:{}".format(*simulator.socket.getsockname()), flush=True)
        _serve(simulators, None if lockstep else 1 / fps, beacon)


def _own_address(udp: socket.socket) -> bytes:
    return socket.inet_aton(udp.getsockname()[0])


def _serve(simulators: Sequence["StandIn"], period: float | None, beacon: bool) -> None:
    selector = selectors.DefaultSelector()
    for simulator in simulators:
        selector.register(simulator.socket, selectors.EVENT_READ, simulator)
    next_frame = next_beacon = time.monotonic()
    while True:
        for key, _ in selector.select(next_frame - time.monotonic() if period else 0.5):
            with contextlib.suppress(BlockingIOError, ConnectionError):
                for _ in range(200):
                    key.data.receive(*key.data.socket.recvfrom(65_536))
        now = time.monotonic()
        if period and now >= next_frame:
            # After a stall it loses the time: a burst of frames would fly on stale controls.
            next_frame = max(next_frame + period, now - period)
            for simulator in simulators:
                simulator.frame()
        if beacon and now >= next_beacon:
            next_beacon = now + 1
            for simulator in simulators:
                simulator.socket.sendto(simulator.beacon(), BEACON)
