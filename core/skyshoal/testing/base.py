"""What the contract suites share."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import pytest

import skyshoal
from skyshoal import Result, Scenario


def assert_conserved(result: Result) -> None:
    """Every attempt is delivered, dropped or in flight, and the recording says the same."""
    packets = result.table("packets")
    recorded = Counter(zip(packets["network"], packets["outcome"], strict=True))
    for name, network in result.networks.items():
        fates = network["delivered"] + sum(network["dropped"].values()) + network["in_flight"]
        assert network["attempts"] == fates
        assert network["attempts"] >= network["sent"], "a packet vanished"
        for outcome, count in {"delivered": network["delivered"], **network["dropped"]}.items():
            assert recorded[name, outcome] == count
    attempts = list(zip(packets["packet"], packets["receiver"], strict=True))
    assert len(attempts) == len(set(attempts)), "an attempt has two outcomes"


class Contract:
    plugins: ClassVar[Sequence[object]] = ()
    """Plugins that are not installed."""
    options: ClassVar[Mapping[str, Any]] = {}
    """Further keywords for `skyshoal.run`."""
    lockstep = True

    @pytest.fixture(autouse=True)
    def _folders(self, tmp_path: Path) -> None:
        self._outs = (tmp_path / f"run-{number}" for number in itertools.count())

    def run(self, scenario: Scenario, **options: Any) -> Result:
        options = {**self.options, **options}
        return skyshoal.run(scenario, out=next(self._outs), plugins=self.plugins, **options)
