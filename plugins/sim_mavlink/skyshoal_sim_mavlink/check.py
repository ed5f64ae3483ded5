"""`--preflight`, of `skyshoal check` and `skyshoal fly`."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from skyshoal import ScenarioError
from skyshoal.backend import RunInfo, VehicleContext
from skyshoal.scenario import Plan
from skyshoal_sim_mavlink import attached


def preflight(plan: Plan, only: int | None = None) -> Iterator[str]:
    """A line for each check of each real vehicle. Raises at the end if one would not be armed."""
    specs = [spec for spec in plan.vehicles if spec.backend.name == "mavlink"]
    if only is not None:
        specs = [spec for spec in specs if spec.id == only]
        if not specs:
            raise ScenarioError(
                f"--preflight: the scenario has no vehicle {only} with an autopilot"
            )
    if not specs:
        raise ScenarioError(
            '--preflight: no vehicle has backend = "mavlink". To check one vehicle as `fly` would '
            "find it, use: skyshoal fly SCENARIO --id N --url URL --preflight"
        )
    with tempfile.TemporaryDirectory() as folder:
        # With no options there is no consent, so nothing but questions can be sent.
        run = RunInfo(plan, Path(folder), {}, frozenset(spec.id for spec in specs))
        with closing(attached.Attached(specs, VehicleContext(run, "preflight", specs))) as fleet:
            fleet.connect()
            reports = {each.spec.id: list(fleet.findings(each)) for each in fleet.members}
    for vehicle, findings in reports.items():
        yield f"vehicle {vehicle}"
        for finding in findings:
            yield f"  {finding.verdict:8} {finding.topic:17} {finding.detail}"
            if finding.remedy:
                yield f"  {'':26} {finding.remedy}"
    unready = [
        str(vehicle)
        for vehicle, findings in reports.items()
        if any(finding.verdict == "refused" for finding in findings)
    ]
    if unready:
        raise ScenarioError(f"--preflight: vehicle {', '.join(unready)} would not be armed")
