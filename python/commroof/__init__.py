"""commroof's reading commands as functions, whose `rows` go straight into a `pandas.DataFrame`.

`commroof.torch` has the all-reduce kernels for PyTorch, and must be imported by that name.
"""

from typing import TYPE_CHECKING

from . import _binary
from ._answers import Answer, Comparison, Decode, Diagnosis, Expectation, Plan, Report
from ._binary import CommroofWarning, Error
from ._commands import check, compare, decode, expect, plan, report

__all__ = [
    "Answer",
    "CommroofWarning",
    "Comparison",
    "Decode",
    "Diagnosis",
    "Error",
    "Expectation",
    "Plan",
    "Report",
    "check",
    "compare",
    "decode",
    "expect",
    "plan",
    "report",
]

if TYPE_CHECKING:
    # A type checker that saw `__getattr__` would accept every misspelt name.
    __version__: str
else:

    def __getattr__(name: str) -> str:
        # The version is the binary's, and an import should not start a process to learn it.
        if name != "__version__":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            return _binary.version()
        except Error as error:
            raise AttributeError(f"commroof's version is unknown: {error}") from error
