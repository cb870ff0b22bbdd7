"""Lets pip build commroof from a checkout or a git URL (PEP 517)."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path


class UnsupportedOperation(Exception):
    """PEP 517 looks for this name."""


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    # pip hides the system's packages through these, which would hide conda-forge's from its own Python too.
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["scripts/wheel", folder], env=environment, check=True)
        (wheel,) = Path(folder).iterdir()
        shutil.copy(wheel, wheel_directory)
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("commroof has no source distribution. Install it from its git URL, or from a wheel.")
