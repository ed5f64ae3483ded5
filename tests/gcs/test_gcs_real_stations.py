"""MAVSDK and MAVProxy, as they come from PyPI, fly a built-in vehicle."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from mavsdk import ComponentType, Configuration, Mavsdk
from mavsdk.plugins.action.action import Action, ActionError
from mavsdk.plugins.telemetry.telemetry import Telemetry
from pymap3d import enu2geodetic

from skyshoal.backend import Observer, Phase

pytestmark = pytest.mark.slow

LAT, LON, _ = map(float, enu2geodetic(20, 30, 0, 43.0008, -78.7890, 180))


def assert_flew_there_and_landed(result, vehicle):
    assert result.vehicles[vehicle]["position"] == pytest.approx([20, 30, 0], abs=0.5)
    assert result.table("states")["up"].max() == pytest.approx(12, abs=0.5)
    assert not result.summary["reproducible"]


def test_mavsdk_flies_one_vehicle_of_two(live, port, wait_until):
    station = Configuration.create_with_component_type(ComponentType.GROUND_STATION)
    # Slow enough that a busy machine still takes off before the idle motors stop.
    with Mavsdk(station) as sdk, live({"count": 2}, speed=1) as control:
        sdk.add_any_connection(f"udpin://127.0.0.1:{port}")
        wait_until(lambda: sum(each.has_autopilot() for each in sdk.get_systems()) == 2)
        (system,) = [each for each in sdk.get_systems() if each.get_system_id() == 2]
        action, telemetry = Action(system), Telemetry(system)
        wait_until(telemetry.health_all_ok)
        with pytest.raises(ActionError):
            action.takeoff()
        action.set_takeoff_altitude(5)
        action.arm()
        action.takeoff()
        control.set_speed(10)
        wait_until(lambda: telemetry.position().relative_altitude_m > 4.7)
        assert telemetry.in_air()
        action.goto_location(LAT, LON, 192, 0)
        wait_until(lambda: abs(telemetry.position().latitude_deg - LAT) < 1e-6)
        wait_until(lambda: telemetry.position().relative_altitude_m > 11.7)
        action.land()
        wait_until(lambda: not telemetry.armed())
    assert_flew_there_and_landed(control.result, 2)
    assert control.result.vehicles[1]["distance"] == 0


def test_mavproxy_flies_a_vehicle(live, port, wait_until, tmp_path):
    state, log = {}, tmp_path / "mavproxy.txt"

    class Watch(Observer):
        def observe(self, time_ns, blocks):
            for block in blocks:
                if block.topic == "states":
                    state.update({key: column[-1] for key, column in block.columns.items()})

    command = [
        *(sys.executable, "-u", Path(sysconfig.get_path("scripts"), "mavproxy.py")),
        f"--master=udpin:127.0.0.1:{port}",
        # Not the terrain module, which would download tiles.
        "--default-modules=wp,ftp,param,arm,mode,misc,cmdlong",
    ]
    with log.open("w") as output, live(speed=1, observers=[Watch]) as control:
        proxy = subprocess.Popen(
            command,
            cwd=tmp_path,
            env={"HOME": str(tmp_path)},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            text=True,
        )

        def enter(line, until):
            print(line, file=proxy.stdin, flush=True)
            wait_until(until)

        try:
            wait_until(lambda: "Received 2 parameters" in log.read_text())
            enter("mode guided\narm throttle", lambda: "ARMED" in log.read_text())
            enter("takeoff 5", lambda: state["up"] > 0)
            control.set_speed(10)
            wait_until(lambda: state["up"] > 4.7)
            enter(f"guided {LAT} {LON} 12", lambda: state["north"] > 29.9 and state["up"] > 11.7)
            enter("mode land", lambda: state["phase"] == Phase.PARKED)
        finally:
            proxy.kill()
            proxy.communicate()
            print(log.read_text())
    assert_flew_there_and_landed(control.result, 1)
