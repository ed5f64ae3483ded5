"""Finds EMANE, and what it needs of this machine."""

import shutil
import subprocess
from pathlib import Path

from skyshoal import BackendError
from skyshoal.hooks import Finding
from skyshoal_common.launcher import can_isolate

_INSTALL = (
    "Install it from https://github.com/adjacentlink/emane/wiki/Install, or name it in the "
    "network's `program`."
)
NO_NAMESPACE = "Allow user namespaces, or set the network's `isolate = false` to use loopback."


def locate(program: Path | None) -> tuple[Path, Path]:
    """The program, and its folder of DTDs and curves."""
    found = shutil.which(program or "emane")
    if not found:
        where = f"at {program}" if program else "on PATH"
        raise BackendError(f"there is no `emane` {where}. {_INSTALL}")
    path = Path(found).resolve()
    share = path.parent.parent / "share" / "emane"
    if not (share / "dtd" / "platform.dtd").is_file():
        raise BackendError(f"{path} has no DTDs in {share}. {_INSTALL}")
    return path, share


def examine() -> Finding:
    try:
        program, _ = locate(None)
    except BackendError as error:
        return Finding(False, str(error).removesuffix(f". {_INSTALL}"), _INSTALL)
    version = subprocess.run([program, "--version"], capture_output=True, text=True)
    if version.returncode:
        return Finding(False, f"{program} does not run: {version.stderr.strip()}", _INSTALL)
    detail = f"{version.stdout.strip()}, {program}"
    if not can_isolate():
        return Finding(False, f"{detail}, but it cannot have a network of its own", NO_NAMESPACE)
    return Finding(True, detail)
