"""Finds ns-3, and compiles the bridge against it once."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from skyshoal import BackendError
from skyshoal.hooks import Finding

OLDEST, NEWEST = 37, 48
"""The releases that bridge/releases.h knows, as in ns-3.37. Later ones are tried all the same."""
INSTALL = "sudo apt install g++ libns3-dev"

_BUILD = (
    f"build a release from 3.{OLDEST} to 3.{NEWEST} (https://www.nsnam.org/releases/), "
    "and set `ns3_dir` to its folder"
)
_SOURCES = Path(__file__).with_name("bridge")
_PREFIXES = (Path("/usr/local"), Path("/usr"))
_MODULES = (
    *("core", "network", "mobility", "propagation", "spectrum", "wifi", "lr-wpan"),
    *("traffic-control", "internet", "aodv", "olsr", "dsdv"),
)


class Installation(NamedTuple):
    include: Path
    libraries: list[Path]

    @property
    def release(self) -> int:
        """43 for ns-3.43, from a library's name. A development tree counts as the newest."""
        name = self.libraries[0].resolve().name
        found = re.match(r"libns3(?:-core\.so)?\.(\d+)", name)
        return int(found[1]) if found else NEWEST

    def command(self, source: Path) -> list[str]:
        """Compiles a program against it, once `-o FILE` is added."""
        compiler = shlex.split(os.environ.get("CXX") or "g++")
        if not shutil.which(compiler[0]):
            raise BackendError(
                f"ns-3 needs a C++ compiler, and {compiler[0]} is missing: {INSTALL}"
            )
        if self.release < OLDEST:
            raise BackendError(f"ns-3.{self.release} in {self.include.parent} is too old: {_BUILD}")
        standard = 23 if self.release >= 46 else 20 if self.release >= 41 else 17
        return [
            *(*compiler, f"-std=c++{standard}", "-O2", f"-DNS3_RELEASE={self.release}"),
            *(f"-I{self.include}", str(source)),
            *(*map(str, self.libraries), f"-Wl,-rpath,{self.libraries[0].parent}"),
        ]


def find(ns3_dir: Path | None = None) -> Installation:
    for prefix in (ns3_dir / "build", ns3_dir) if ns3_dir else _PREFIXES:
        # Debian has libns3-core.so; a tree has libns3.37-core-default.so, or another profile.
        cores = [*prefix.glob("lib*/libns3*-core*.so"), *prefix.glob("lib/*/libns3*-core*.so")]
        if cores and (prefix / "include/ns3/simulator.h").exists():
            core = max(cores, key=lambda path: ("-test" not in path.name, path.stat().st_mtime))
            libraries = [core.with_name(core.name.replace("-core", f"-{m}")) for m in _MODULES]
            for library in libraries:
                if not library.exists():
                    raise BackendError(f"ns-3 lacks {library}. Build it with that module enabled.")
            return Installation(prefix / "include", libraries)
    if ns3_dir:
        raise BackendError(
            f"there is no built ns-3 in {ns3_dir}. Build it, or remove `ns3_dir` and run: {INSTALL}"
        )
    raise BackendError(f"ns-3 is not installed: {INSTALL}")


def bridge(ns3_dir: Path | None = None) -> Path:
    """The bridge's executable. Of several processes that ask at once, one compiles it."""
    installation = find(ns3_dir)
    command = installation.command(_SOURCES / "main.cc")
    key = hashlib.sha256(repr((installation, os.uname().machine)).encode())
    key.update(repr([library.stat().st_mtime for library in installation.libraries]).encode())
    for source in sorted(_SOURCES.iterdir()):
        key.update(source.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skyshoal"
    program = cache / f"ns3-bridge-{key.hexdigest()[:16]}"
    if not program.exists():
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with program.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not program.exists():
                    _compile(command, program, installation)
        except OSError as error:
            raise BackendError(
                f"cannot keep the ns-3 bridge in {cache}: {error}. Set XDG_CACHE_HOME."
            ) from None
    return program


def diagnose() -> Finding:
    try:
        installation = find()
        installation.command(_SOURCES)
    except BackendError as error:
        problem, _, remedy = str(error).partition(": ")
        return Finding(False, problem, remedy or INSTALL)
    return Finding(True, f"ns-3.{installation.release} in {installation.libraries[0].parent}")


def _compile(command: list[str], program: Path, installation: Installation) -> None:
    print("Compiling the ns-3 bridge. This happens once.", file=sys.stderr)
    # A compiler that outlives a killed run must not write into the next one's file.
    partial = program.with_suffix(f".{os.getpid()}")
    done = subprocess.run([*command, "-o", partial], capture_output=True, text=True)
    if done.returncode:
        partial.unlink(missing_ok=True)
        if done.returncode < 0 or "signal terminated" in done.stderr:
            raise BackendError(
                "the compiler of the ns-3 bridge was killed, perhaps for want of memory. Try again."
            )
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        raise BackendError(
            f"the bridge did not compile against the ns-3.{installation.release} in "
            f"{installation.include.parent}. Name the compiler that built it in CXX, or {_BUILD}.\n"
            + ("\n".join(errors[:5]) or done.stderr[-1000:])
        )
    partial.rename(program)
