"""A scenario as it is written (`Scenario`), and as it is run once checked (`Plan`)."""

from skyshoal.scenario.plan import (
    Clock,
    Event,
    NetworkSpec,
    Origin,
    Plan,
    Replicas,
    SensorSpec,
    Shared,
    VehicleSpec,
)
from skyshoal.scenario.resolver import Group, resolve
from skyshoal.scenario.source import Scenario, parse_value
from skyshoal.scenario.user_code import UserCode

__all__ = [
    "Clock",
    "Event",
    "Group",
    "NetworkSpec",
    "Origin",
    "Plan",
    "Replicas",
    "Scenario",
    "SensorSpec",
    "Shared",
    "UserCode",
    "VehicleSpec",
    "parse_value",
    "resolve",
]
