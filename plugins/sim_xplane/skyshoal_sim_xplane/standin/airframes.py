"""JSBSim's aircraft, with X-Plane's signs for their controls."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

import jsbsim

FOOT = 0.3048
_LONGEST_STEP = 1 / 120


class Airframe(ABC):
    """Stands on flat ground with its engine running."""

    model: str
    gear_ft: float
    """The height of the centre of gravity at rest."""
    rpm_property: str

    def __init__(self, lat: float, lon: float, ground: float, heading: float) -> None:
        jsbsim.FGJSBBase().debug_lvl = 0  # type: ignore[no-untyped-call]
        # Left to itself, JSBSim finds its aircraft only if it is installed in site-packages.
        self.fdm = jsbsim.FGFDMExec(str(Path(jsbsim.__file__).parent))
        self.fdm.load_model(self.model)
        self._ground = ground
        self.place(lat, lon, ground, heading, 0, 0)
        self.start_engine()
        self.gear_ft = self.fdm["position/h-agl-ft"]

    @abstractmethod
    def start_engine(self) -> None: ...

    @abstractmethod
    def control(self, levers: Mapping[str, float]) -> None:
        """Takes pitch, roll and yaw from -1 to 1; collective, throttle, brake and flaps to 1."""

    def place(
        self, lat: float, lon: float, altitude: float, heading: float, pitch: float, roll: float
    ) -> None:
        """Puts it there at rest, or on the ground if that is higher. Angles are degrees."""
        for name, value in {
            "lat-geod-deg": lat,
            "long-gc-deg": lon,
            "terrain-elevation-ft": self._ground / FOOT,
            "h-agl-ft": max((altitude - self._ground) / FOOT, self.gear_ft),
            "psi-true-deg": heading,
            "theta-deg": pitch,
            "phi-deg": roll,
        }.items():
            self.fdm[f"ic/{name}"] = value
        self.fdm.run_ic()

    def advance(self, seconds: float) -> None:
        steps = math.ceil(seconds / _LONGEST_STEP - 1e-6)
        self.fdm.set_dt(seconds / steps)
        for _ in range(steps):
            self.fdm.run()

    def crash(self) -> bool:
        """Stops it dead if it has hit the ground, where JSBSim's gear would fling it back up."""
        lat, lon, _, height = self.place_now()
        pitch, roll, heading = self.pitch_roll_heading()
        crashed = height < 0.2 and (self.east_up_south()[1] < -5 or max(abs(pitch), abs(roll)) > 45)
        if crashed:
            self.place(lat, lon, self._ground, heading, 0, 0)
        return crashed

    def read(self, *names: str, scale: float = 1.0) -> list[float]:
        return [self.fdm[name] * scale for name in names]

    def place_now(self) -> list[float]:
        """Latitude, longitude, and metres above the sea and under the gear."""
        height = self.fdm["position/h-agl-ft"] * FOOT
        lat_lon = self.read("position/lat-geod-deg", "position/long-gc-deg")
        return [*lat_lon, self._ground + height, height - self.gear_ft * FOOT]

    def pitch_roll_heading(self) -> list[float]:
        return self.read("attitude/theta-deg", "attitude/phi-deg", "attitude/psi-deg")

    def east_up_south(self) -> list[float]:
        east, down, north = (self.fdm[f"velocities/v-{way}-fps"] for way in _WAYS)
        return [east * FOOT, -down * FOOT, -north * FOOT]

    def roll_pitch_yaw_rates(self) -> list[float]:
        return self.read("velocities/p-rad_sec", "velocities/q-rad_sec", "velocities/r-rad_sec")


_WAYS = ("east", "down", "north")


class Cobra(Airframe):
    """The Bell AH-1S. Its governor holds the rotor's speed while the throttle is open."""

    model, gear_ft, rpm_property = "ah1s", 6.3, "propulsion/engine/rotor-rpm"

    def start_engine(self) -> None:
        fdm = self.fdm
        fdm["fcs/adj/collective-profile"], fdm["fcs/adj/center-sensitivity"] = 0, 1
        for tank in range(2):
            fdm[f"propulsion/tank[{tank}]/contents-lbs"] = 0
        for tenth in range(200):
            fdm["fcs/rpm-governor-active-norm"] = min(tenth / 50, 1)
            self.advance(0.1)

    def control(self, levers: Mapping[str, float]) -> None:
        fdm, collective = self.fdm, levers["collective"]
        # Rigged so that a centred stick nearly hovers, as the mixing of a real helicopter does.
        rigging = min(collective / 0.6, 1.2)
        fdm["fcs/elevator-cmd-norm"] = -0.22 * rigging - levers["pitch"]
        fdm["fcs/aileron-cmd-norm"] = 0.25 * rigging + levers["roll"]
        fdm["fcs/rudder-cmd-norm"] = 0.41 * rigging - levers["yaw"]
        fdm["fcs/collective-cmd-norm"] = collective
        fdm["fcs/rpm-governor-active-norm"] = float(levers["throttle"] > 0.1)


class Skyhawk(Airframe):
    """The Cessna 172P."""

    model, gear_ft, rpm_property = "c172p", 4.5, "propulsion/engine/propeller-rpm"

    def start_engine(self) -> None:
        self.fdm["fcs/mixture-cmd-norm"] = 1
        self.fdm["propulsion/set-running"] = -1
        self.fdm["propulsion/magneto_cmd"] = 3
        self.control({"pitch": 0, "roll": 0, "yaw": 0, "throttle": 0, "brake": 1, "flaps": 0})
        self.advance(10)

    def control(self, levers: Mapping[str, float]) -> None:
        fdm = self.fdm
        fdm["fcs/elevator-cmd-norm"] = -levers["pitch"]
        fdm["fcs/aileron-cmd-norm"] = levers["roll"]
        fdm["fcs/rudder-cmd-norm"] = -levers["yaw"]
        fdm["fcs/steer-cmd-norm"] = levers["yaw"]
        fdm["fcs/throttle-cmd-norm"] = levers["throttle"]
        fdm["fcs/flap-cmd-norm"] = levers["flaps"]
        fdm["fcs/left-brake-cmd-norm"] = fdm["fcs/right-brake-cmd-norm"] = levers["brake"]
