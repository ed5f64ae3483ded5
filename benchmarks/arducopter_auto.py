"""Flies a mission file as ArduCopter's own mission, in AUTO, on SITL's own physics.

It uses nothing of Skyshoal, so that it can be the reference.
"""

import contextlib
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from pymavlink import mavutil

mav = mavutil.mavlink

LONGEST = 1200
"""Simulated seconds, after which a mission counts as endless."""
_PARAMETERS = {
    "AUTO_OPTIONS": 3,  # arm and take off in AUTO, with no pilot
    "DISARM_DELAY": 0,  # or a delay before takeoff would end the mission
    "FS_THR_ENABLE": 0,
    "LOG_BACKEND_TYPE": 0,
}
_AUTO, _COMPLETE = 3, 5
_BOOT_MS = 60_000


def fly(items, home, defaults: Path) -> dict:
    """Returns `track` (seconds from arming, latitude, longitude, height above home), `reached`
    (the items that became current), and `problem`, which is empty if the mission was completed."""
    with tempfile.TemporaryDirectory() as folder, _sitl(Path(folder), home, defaults) as link:
        if problem := _upload(link, items) or _arm(link):
            return {"track": [], "reached": [], "problem": problem}
        return _watch(link)


@contextlib.contextmanager
def _sitl(folder, home, defaults):
    (folder / "own.parm").write_text("".join(f"{k} {v}\n" for k, v in _PARAMETERS.items()))
    link = mavutil.mavlink_connection("udpin:127.0.0.1:0", dialect="ardupilotmega")
    link.message_hooks.append(partial(_serve_terrain, round(home[2])))
    port = link.port.getsockname()[1]
    command = ["arducopter", "--model", "+", "--speedup", "10", "--rc-in-port", str(port)]
    command += ["--home", "{},{},{},0".format(*home), "--defaults", f"{defaults},own.parm"]
    command += ["--serial0", f"udpclient:127.0.0.1:{port}"]
    # By default these listen on every interface.
    command += [word for n in (1, 2, 5, 6, 7, 8) for word in (f"--serial{n}", "none")]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, **quiet) as process, contextlib.closing(link):
        try:
            while _next(link, "HEARTBEAT").system_status != mav.MAV_STATE_STANDBY:
                pass
            yield link
        finally:
            process.kill()


def _serve_terrain(altitude, link, asked):
    """Level ground, at home's altitude."""
    if asked.get_type() == "TERRAIN_REQUEST":
        for bit in range(56):
            if asked.mask >> bit & 1:
                grid = asked.lat, asked.lon, asked.grid_spacing
                link.mav.terrain_data_send(*grid, bit, [altitude] * 16)


def _next(link, *kinds):
    if message := link.recv_match(type=list(kinds), blocking=True, timeout=60):
        return message
    raise TimeoutError(f"SITL sent no {kinds}")


def _command(link, command, *params):
    link.mav.command_long_send(1, 1, command, 0, *params, *[0] * (7 - len(params)))


def _upload(link, items):
    link.mav.mission_count_send(1, 1, len(items))
    while (asked := _next(link, "MISSION_REQUEST", "MISSION_ACK")).get_type() != "MISSION_ACK":
        item = items[asked.seq]
        command = item.command if asked.seq else mav.MAV_CMD_NAV_WAYPOINT
        params = item.param1, item.param2, item.param3, item.param4
        place = round(item.x * 1e7), round(item.y * 1e7), item.z
        link.mav.mission_item_int_send(1, 1, asked.seq, item.frame, command, 0, 1, *params, *place)
    return "it refuses the upload" if asked.type else ""


def _arm(link):
    link.mav.param_set_send(1, 1, b"SIM_SPEEDUP", 100, mav.MAV_PARAM_TYPE_REAL32)
    for message in (mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT, mav.MAVLINK_MSG_ID_MISSION_CURRENT):
        _command(link, mav.MAV_CMD_SET_MESSAGE_INTERVAL, message, 200_000)
    _command(link, mav.MAV_CMD_SET_MESSAGE_INTERVAL, mav.MAVLINK_MSG_ID_TERRAIN_REQUEST, 500_000)
    # The mission starts with the mode, so that must wait until the vehicle can arm.
    while _next(link, "GLOBAL_POSITION_INT").time_boot_ms < _BOOT_MS:
        pass
    said = ""
    for _ in range(60):
        while (message := _next(link, "HEARTBEAT", "STATUSTEXT")).get_type() == "STATUSTEXT":
            if message.text.startswith("Arming motors"):
                return ""
            said = message.text
        if message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED:
            return ""
        if message.custom_mode == _AUTO:
            _command(link, mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)
        else:
            _command(link, mav.MAV_CMD_DO_SET_MODE, 1, _AUTO)
    return f"it does not arm: {said}"


def _watch(link):
    track, reached, problem, armed_ms = [], set(), "", None
    while not problem:
        message = _next(link, "GLOBAL_POSITION_INT", "MISSION_CURRENT", "STATUSTEXT", "HEARTBEAT")
        match message.get_type():
            case "GLOBAL_POSITION_INT":
                armed_ms = armed_ms or message.time_boot_ms
                time = (message.time_boot_ms - armed_ms) / 1000
                height = message.relative_alt / 1000
                track.append([time, message.lat / 1e7, message.lon / 1e7, height])
                problem = f"it is still flying after {LONGEST} s" if time > LONGEST else ""
            case "MISSION_CURRENT" if message.mission_state == _COMPLETE:
                break
            case "STATUSTEXT" if message.text.startswith("Mission: "):
                reached.add(int(message.text.split()[1]))
            case "STATUSTEXT" if message.text.startswith("Disarming"):
                break
            case "HEARTBEAT" if message.custom_mode != _AUTO:
                problem = "it changes to another mode"
    if max((row[3] for row in track), default=0) < 0.5:
        problem = "it never takes off"
    return {"track": track, "reached": sorted(reached), "problem": problem}
