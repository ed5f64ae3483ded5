"""Parameter files, as ground stations save them from real vehicles."""

import pytest

from skyshoal.backend import SettingError
from skyshoal_sim_mavlink.parameter_files import read_parameter_file, warning
from skyshoal_sim_mavlink.sitl import ArduPilotSettings, from_file, parameters

FROM_REAL_VEHICLES = {
    "can": ("CAN_P1_DRIVER,1\nWPNAV_SPEED,400\n", ["CAN_P1_DRIVER"]),
    "hardware": (
        "INS_ACC_ID,3400001\nINS_ACCOFFS_X,0.05\nCOMPASS_PRIO1_ID,90001\nWPNAV_SPEED,400\n",
        ["INS_ACC_ID", "INS_ACCOFFS_X", "COMPASS_PRIO1_ID"],
    ),
    "radio": ("FS_THR_ENABLE 1\nWPNAV_SPEED 400\n", ["FS_THR_ENABLE"]),
    "hex": ("LOG_BITMASK 0xFFFF\nWPNAV_SPEED 400\n", []),
    "frame": ("FRAME_CLASS,1\nFRAME_TYPE,12\nWPNAV_SPEED 400\n", ["FRAME_TYPE"]),
}


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="a.parm"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    "text",
    [
        "RTL_ALT 100\nWPNAV_SPEED\t250.5 # cm/s\n",
        "\ufeff#NOTE: Mission Planner\r\nrtl_alt,100\r\n\r\nWPNAV_SPEED,250.5",
        "1\t1\tRTL_ALT\t100\t6\n1\t1\tWPNAV_SPEED\t250.5\t9\n",
        "RTL_ALT 0x64 @READONLY\nWPNAV_SPEED=250.5\n",
        "RTL_ALT 1\n@include Base Values.parm\nWPNAV_SPEED 250.5\n",
    ],
)
def test_every_way_of_saving_reads_alike(saved, text):
    saved("RTL_ALT 100\nWPNAV_SPEED 1\n", "Base Values.parm")
    assert read_parameter_file(saved(text)) == {"RTL_ALT": 100, "WPNAV_SPEED": 250.5}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("RTL_ALT 100\nWPNAV_SPEED fast\n", "line 2"),
        ("WPNAV_SPEED,250,5\n", "line 1"),
        ("@include a.parm\n", "includes itself"),
        ("@include gone.parm\n", "cannot read .*gone.parm"),
    ],
)
def test_a_bad_file_names_its_cause(saved, text, cause):
    with pytest.raises(SettingError, match=cause):
        read_parameter_file(saved(text))


@pytest.mark.parametrize("name", FROM_REAL_VEHICLES)
def test_hardware_is_left_out_and_the_rest_applies(saved, name):
    text, hardware = FROM_REAL_VEHICLES[name]
    settings = ArduPilotSettings(parameter_file=saved(text))
    changed = dict(parameters(settings).items() - parameters(ArduPilotSettings()).items())
    assert changed == {"WPNAV_SPEED": 400} | ({"LOG_BITMASK": 65_535} if name == "hex" else {})
    assert from_file(settings).left_out == hardware


def test_a_long_list_is_named_by_family(tmp_path):
    names = [f"RC{n}_MIN" for n in range(1, 17)] + [f"SERIAL{n}_BAUD" for n in range(8)]
    assert "RC* (16), SERIAL* (8)" in warning(tmp_path, names)


def test_the_frame_is_matched_or_refused_by_name(saved):
    hexa = saved("FRAME_CLASS 2\nFRAME_TYPE 1\n")
    with pytest.raises(SettingError, match=r'FRAME_CLASS is 2.*model = "hexax"'):
        parameters(ArduPilotSettings(parameter_file=hexa))
    values = parameters(ArduPilotSettings(parameter_file=hexa, model="hexa"))
    assert (values["FRAME_CLASS"], values["FRAME_TYPE"]) == (2, 0)
    with pytest.raises(SettingError, match="FRAME_TYPE = 12"):
        parameters(ArduPilotSettings(parameters={"frame_type": 12}))
    with pytest.raises(SettingError, match="Q_ENABLE"):
        parameters(ArduPilotSettings(vehicle="plane", parameter_file=saved("Q_ENABLE 1")))
    heli = saved("FRAME_CLASS 6\nH_COL_MAX 1740\n")
    assert parameters(ArduPilotSettings(parameter_file=heli, model="heli"))["H_COL_MAX"] == 1740


async def hop(me):
    await me.takeoff(5)
    await me.goto((20, 0, 5))
    return list(me.position)


@pytest.mark.needs("arducopter")
@pytest.mark.unpackaged
@pytest.mark.parametrize("name", FROM_REAL_VEHICLES)
def test_it_flies_on_the_firmware(simulate, saved, name):
    text, hardware = FROM_REAL_VEHICLES[name]
    file = str(saved(text))
    result = simulate(hop, backend="ardupilot", loop_rate=50, parameter_file=file, duration=90)
    assert result.results[1] == pytest.approx([20, 0, 5], abs=0.5)
    assert all(each in str(result.summary["warnings"]) for each in hardware)
