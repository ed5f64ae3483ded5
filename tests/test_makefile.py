"""`make` sets up with no more than the README asks for."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
STAND_IN_PIP = {
    "stand_in.py": "def main(): print('stand-in')",
    "pip-99.dist-info/METADATA": "Metadata-Version: 2.1\nName: pip\nVersion: 99\n",
    "pip-99.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "pip-99.dist-info/entry_points.txt": "[console_scripts]\npip = stand_in:main\n",
    "pip-99.dist-info/RECORD": "",
}


@pytest.mark.needs("make")
def test_it_sets_up_on_a_python_without_ensurepip(tmp_path):
    (tmp_path / "ensurepip.py").write_text("raise ImportError")
    with zipfile.ZipFile(tmp_path / "pip-99-py3-none-any.whl", "w") as wheel:
        for name, text in STAND_IN_PIP.items():
            wheel.writestr(name, text)
    offline = {"PYTHONPATH": str(tmp_path), "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    pip = tmp_path / "venv/bin/pip"
    command = ["make", f"PYTHON={sys.executable}", f"VENV={tmp_path / 'venv'}", pip]
    subprocess.run(command, cwd=ROOT, env=os.environ | offline, check=True)
    assert subprocess.check_output([pip], text=True) == "stand-in\n"
