"""`skyshoal check --preflight`."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from skyshoal import ScenarioError
from skyshoal.backend import RunInfo, VehicleContext
from skyshoal.scenario import Plan
from skyshoal_sim_mavlink import attached


def preflight(plan: Plan) -> Iterator[str]:
    """A line for each check of each real vehicle. Raises at the end if one would not be armed."""
    specs = [spec for spec in plan.vehicles if spec.backend.name == "mavlink"]
    if not specs:
        raise ScenarioError(
            '--preflight: no vehicle has backend = "mavlink". Name the autopilot, as in '
            "--set vehicles.0.backend=mavlink --set vehicles.0.url=/dev/ttyAMA0"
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
