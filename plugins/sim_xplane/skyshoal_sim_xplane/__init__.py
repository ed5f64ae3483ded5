"""X-Plane vehicles, a stand-in for X-Plane, and the link simulator."""

from skyshoal.hooks import Check, CliCommand, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    summary = "Speak X-Plane's UDP protocol over JSBSim's flight models."
    return [CliCommand("xplane-standin", summary, f"{__name__}.standin.command:standin")]


@hookimpl
def skyshoal_checks() -> list[Check]:
    return [Check("X-Plane stand-in", f"{__name__}.standin.command:find_jsbsim")]
