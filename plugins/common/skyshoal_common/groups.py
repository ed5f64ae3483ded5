"""Which of a scenario's groups each vehicle is in."""

from collections.abc import Mapping
from typing import Any


def vehicle_groups(scenario: Mapping[str, Any]) -> list[str]:
    """In order of id, from 1: the group's `name`, or else its number as in `vehicles.0`."""
    return [
        group.get("name") or str(number)
        for number, group in enumerate(scenario["vehicles"])
        for _ in range(group["count"])
    ]
