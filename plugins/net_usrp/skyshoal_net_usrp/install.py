"""Finds GNU Radio and USRPs, for a run and for `doctor`."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from skyshoal import BackendError
from skyshoal.hooks import Finding

_INSTALL = "Install GNU Radio 3.10: `apt install gnuradio`, or see https://wiki.gnuradio.org."
_USB_DEVICES, _ROUTES = Path("/sys/bus/usb/devices"), Path("/proc/net/route")
_ETTUS_VENDOR = "2500"
_FACTORY_SUBNET = "000AA8C0"
"""192.168.10.0, as the kernel's routing table writes it."""


def find_python(chosen: str | None = None) -> str:
    """A distribution's GNU Radio loads only in its own Python, never in a virtual environment."""
    on_path = [shutil.which("python3", path=folder) for folder in os.get_exec_path()]
    tried = [chosen] if chosen else list(dict.fromkeys([*filter(None, on_path), sys.executable]))
    for python in tried:
        if _output(python, "import gnuradio") is not None:
            return os.path.abspath(shutil.which(python) or python)
    raise BackendError(
        f"GNU Radio does not load in {' or '.join(tried)}. {_INSTALL} "
        "If another Python has it, name that one in the network's `python`."
    )


def check_gnuradio() -> Finding:
    try:
        python = find_python()
    except BackendError:
        return Finding(False, "no Python on PATH has it; the usrp backend needs it", _INSTALL)
    version = _output(python, "from gnuradio import digital, gr, pdu; print(gr.version())")
    if version is None:
        return Finding(False, f"the one in {python} is broken, or older than 3.10", _INSTALL)
    if _output(python, "from gnuradio import uhd") is None:
        return Finding(True, f'{version} in {python}, without UHD: frontend = "sim" only')
    return Finding(True, f"{version} in {python}, with UHD")


def check_device() -> Finding:
    """Only looks. UHD's own search broadcasts on every network, which a check should not."""
    for vendor in _USB_DEVICES.glob("*/idVendor"):
        if vendor.read_text().strip() == _ETTUS_VENDOR:
            return Finding(True, f"an Ettus device is on USB port {vendor.parent.name}")
    for route in _ROUTES.read_text().splitlines() if _ROUTES.exists() else []:
        interface, destination, *_ = route.split()
        if destination == _FACTORY_SUBNET:
            return Finding(True, f"{interface} is on a USRP's factory subnet; none was probed")
    return Finding(
        False,
        'none on USB, and no interface on 192.168.10.x; only frontend = "uhd" needs one',
        "Connect one. `uhd_find_devices` also finds those at other addresses.",
    )


def _output(python: str, code: str) -> str | None:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        command = [python, "-c", code]
        done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
        return done.stdout.strip()
    return None
