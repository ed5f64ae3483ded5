"""X-Plane vehicles, a stand-in for X-Plane, and the link simulator."""

from pathlib import Path

from skyshoal.hooks import (
    Agent,
    Backend,
    Check,
    CliCommand,
    Estimate,
    Example,
    RunOption,
    Watcher,
    hookimpl,
)

SKYSHOAL_API = 1


@hookimpl
def skyshoal_vehicles() -> list[Backend]:
    summary = "A helicopter or a fixed wing in X-Plane 10, 11 or 12, or in its stand-in."
    factory, settings = f"{__name__}.backend:XPlane", f"{__name__}.settings:XPlaneSettings"
    return [Backend("xplane", summary, factory, settings)]


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    summary = "Speak X-Plane's UDP protocol over JSBSim's flight models."
    return [CliCommand("xplane-standin", summary, f"{__name__}.standin.command:standin")]


@hookimpl
def skyshoal_checks() -> list[Check]:
    return [Check("X-Plane stand-in", f"{__name__}.standin.command:find_jsbsim")]


@hookimpl
def skyshoal_agents() -> list[Agent]:
    return [
        Agent(name, summary, f"{__name__}.{place}")
        for name, summary, place in [
            ("formation", "Keeps a formation by consensus.", "formation.formation:formation"),
            ("autopilot", "Lets an outside program or board fly, over UDP.", "autopilot:autopilot"),
        ]
    ]


@hookimpl
def skyshoal_examples() -> list[Example]:
    return [
        Example(name, summary, Path(__file__).parent / name.replace("-", "_") / "scenario.toml")
        for name, summary in [
            ("formation", "Four aircraft form a square by consensus, over a changing topology."),
            ("formation-autopilots", "Four outside autopilots fly helicopters in formation."),
        ]
    ]


@hookimpl
def skyshoal_options() -> list[RunOption]:
    summary = "Show the vehicles in this X-Plane; vehicle ID, by default the first, is in its view."
    return [RunOption("xplane", summary, "[ID@]HOST[:PORT]")]


@hookimpl
def skyshoal_observers() -> list[Watcher]:
    return [Watcher("xplane", f"{__name__}.display:Display")]


@hookimpl
def skyshoal_estimates() -> list[Estimate]:
    return [Estimate("link simulator", f"{__name__}.estimates:describe")]
