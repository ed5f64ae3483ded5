"""Where vehicles start, how they move, and the traffic between them, with no agent to write."""

from skyshoal.hooks import Backend, ComponentKind, ScenarioKey, SummaryEntry, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_group_keys() -> list[ScenarioKey]:
    return [
        ScenarioKey(
            "placement",
            "Seeded random starts, in place of the grid.",
            f"{__name__}.placement:Placement",
            f"{__name__}.groups:place",
        ),
        ScenarioKey(
            "mobility",
            "How the vehicles move by themselves. The group then needs no `agent`.",
            f"{__name__}.mobility:Mobility",
            f"{__name__}.groups:place",
            defaults={"backend": "exact", "agent": "idle"},
            task=f"{__name__}.flying:pilot_of",
        ),
    ]


@hookimpl
def skyshoal_vehicles() -> list[Backend]:
    summary = "Follows its group's `mobility` exactly, with no dynamics."
    return [Backend("exact", summary, f"{__name__}.exact:Exact", f"{__name__}.exact:ExactSettings")]


@hookimpl
def skyshoal_tables() -> list[ScenarioKey]:
    summary = "Streams of packets between vehicles."
    return [ScenarioKey("flows", summary, f"{__name__}.flows:Flows", f"{__name__}.flows:check")]


@hookimpl
def skyshoal_components() -> list[ComponentKind]:
    return [
        ComponentKind("flow_sources", f"{__name__}.flow_sources:FlowSources"),
        ComponentKind("flow_tally", f"{__name__}.flow_tally:FlowTally"),
    ]


@hookimpl
def skyshoal_summary_entries() -> list[SummaryEntry]:
    summary = "For each of `[[flows]]`: packets sent and delivered, delay and hops."
    return [SummaryEntry("flows", summary, f"{__name__}.flow_tally:describe")]
