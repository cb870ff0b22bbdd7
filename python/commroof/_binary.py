"""Finds the binary that belongs to this package, and runs it."""

from __future__ import annotations

import functools
import importlib.metadata
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path


class Error(Exception):
    """The binary gave no answer. `exit_code` is 2 for bad usage or input, and None if it never started."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class CommroofWarning(UserWarning):
    """The binary answered, but also printed this on standard error."""


def _candidates(package: Path) -> Iterator[Path]:
    site = package.parent
    # A distribution elsewhere on sys.path is another installation, perhaps of another version.
    for distribution in importlib.metadata.distributions(name="commroof", path=[str(site)]):
        # This comes first, because after `pip install --target` the RECORD points outside the target.
        yield site / "bin/commroof"
        for file in distribution.files or []:
            if file.match("bin/commroof"):
                yield Path(os.path.normpath(site / file))
    site = package.resolve().parent
    if site.match("lib/commroof/python"):  # cmake --install
        yield site.parents[2] / "bin/commroof"
    if site.name == "python":  # The build folder
        yield site.parent / "commroof"


@functools.cache
def find() -> Path:
    """PATH is not searched: a binary there may be of another version."""
    package = Path(__file__).parent
    for path in _candidates(package):
        if path.is_file():
            return path
    raise Error(
        f"the package in {package} has no commroof binary. "
        "Install commroof with pip, or build it and put build/python on PYTHONPATH."
    )


def run(arguments: list[str]) -> tuple[bytes, str, int]:
    """Returns standard output, standard error and the exit code, which is 0 or 1."""
    try:
        done = subprocess.run([find(), *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise Error(f"cannot start the commroof binary: {error}") from error
    stderr, code = done.stderr.decode(errors="replace").strip(), done.returncode
    if code < 0:
        raise Error(f"commroof was ended by signal {-code}. {stderr}".strip(), code)
    if code > 1:
        raise Error(stderr.removeprefix("error: "), code)
    return done.stdout, stderr, code


@functools.cache
def version() -> str:
    return run(["--version"])[0].decode().split()[1]
