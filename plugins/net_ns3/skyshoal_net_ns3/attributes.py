"""Checks the user's attributes with ns-3 itself, which aborts on a wrong one."""

import contextlib
import difflib
import signal
import subprocess
from pathlib import Path

from skyshoal import BackendError
from skyshoal.backend import SettingError
from skyshoal_net_ns3.model import Arguments, words


def check_attributes(bridge: Path, attributes: Arguments) -> None:
    listing = _try(bridge, {}).stdout.splitlines()
    kinds = dict(line.split("\t", 1) for line in listing)
    for name in attributes:
        if name not in kinds:
            raise SettingError(
                f"attributes.{name}", f"ns-3 has no such attribute. {_hint(name, kinds)}"
            )
    trial = _try(bridge, attributes)
    if trial.returncode:
        name, value = list(attributes.items())[len(trial.stdout.splitlines())]
        raise SettingError(f"attributes.{name}", f"ns-3 refuses {value!r}. It takes: {kinds[name]}")


def _try(bridge: Path, attributes: Arguments) -> subprocess.CompletedProcess[str]:
    command = [str(bridge), "--attributes", *(w.replace("\0", " ") for w in words(attributes))]
    with contextlib.suppress(subprocess.TimeoutExpired):
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
        if done.returncode != -signal.SIGKILL:
            return done
    raise BackendError("the ns-3 bridge hung or was killed while it checked `attributes`")


def _hint(name: str, known: dict[str, str]) -> str:
    """An attribute is named by the class that declares it, so look for its last part first."""
    last = "::" + name.rpartition("::")[2].lower()
    namesakes = [each for each in known if each.lower().endswith(last)]
    nearest = difflib.get_close_matches(name, namesakes or known, 3, 0 if namesakes else 0.6)
    if not nearest:
        return 'Names look like "ns3::WifiPhy::TxGain".'
    return f"Did you mean {' or '.join(map(repr, nearest))}?"
