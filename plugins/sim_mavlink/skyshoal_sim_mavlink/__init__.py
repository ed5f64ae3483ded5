"""Real autopilots: ArduPilot and PX4 in simulation, and vehicles over MAVLink."""

from skyshoal.hooks import Backend, Check, CliCommand, Estimate, RunOption, hookimpl

SKYSHOAL_API = 1
_SITL_SYSTEMS = ("Linux", "macOS")

CONSENT = RunOption("allow_arming", "Consent to arming real vehicles. Their motors will turn.")


@hookimpl
def skyshoal_vehicles() -> list[Backend]:
    return [
        Backend(
            "ardupilot",
            "ArduPilot's real firmware in SITL: Copter in lockstep, or Plane, Rover and Sub.",
            f"{__name__}.ardupilot:ArduPilot",
            f"{__name__}.sitl:ArduPilotSettings",
            _SITL_SYSTEMS,
        ),
        Backend(
            "px4",
            "PX4's real firmware in SITL: a quadrotor in lockstep.",
            f"{__name__}.px4:Px4",
            f"{__name__}.px4_sitl:Px4Settings",
            ("Linux",),
        ),
        Backend(
            "mavlink",
            "A running autopilot, real or not, by serial port, UDP or TCP.",
            f"{__name__}.attached:Attached",
            f"{__name__}.settings:MavlinkSettings",
        ),
    ]


@hookimpl
def skyshoal_options() -> list[RunOption]:
    return [CONSENT]


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    return [CliCommand("fly", "Run one agent on its real vehicle.", f"{__name__}.fly:fly")]


@hookimpl
def skyshoal_estimates() -> list[Estimate]:
    summary = "Also read each real vehicle's autopilot, without arming, and say what to change."
    return [Estimate("preflight", f"{__name__}.check:preflight", summary)]


@hookimpl
def skyshoal_checks() -> list[Check]:
    return [
        Check("ArduPilot SITL", f"{__name__}.sitl:doctor", _SITL_SYSTEMS),
        Check("PX4 SITL", f"{__name__}.px4_sitl:doctor", ("Linux",)),
    ]
