"""Plans minimum-energy coverage missions, and flies QGC mission files."""

from pathlib import Path

from skyshoal.hooks import Agent, Check, CliCommand, Example, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    return [CliCommand("plan", "Plan missions that cover an area.", f"{__name__}.command:plan")]


@hookimpl
def skyshoal_agents() -> list[Agent]:
    summary = "Flies a QGC WPL or QGroundControl .plan file."
    return [Agent("mission", summary, f"{__name__}.missions.agent:mission")]


@hookimpl
def skyshoal_examples() -> list[Example]:
    summary = "Two planners' routes over one field, flown side by side."
    return [Example("coverage", summary, Path(__file__).parent / "coverage/scenario.toml")]


@hookimpl
def skyshoal_checks() -> list[Check]:
    return [Check("plan --method exact", f"{__name__}.exact:check")]
