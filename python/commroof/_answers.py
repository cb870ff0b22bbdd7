"""What the commands return: views of the binary's JSON, which work out nothing themselves."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, Literal

Row = dict[str, Any]

# These keys hold an object or a list of objects. Where one is null or empty, its value does not show that.
_NESTED = {
    *("evidence", "first_wrong", "single", "library", "source", "waits_for"),
    *("faults", "latency", "ttft", "tpot", "itl", "first_text"),
    *("parts", "memory", "collectives", "prefill_collectives", "replays", "what_ifs"),
    *("eager", "graph", "in_engine", "own_kernel", "fusion", "tensor_parallel", "expert_parallel"),
}
_MAX_SHOWN_ROWS = 24


def _flat(record: Row) -> Row:
    """Turns the key `b` of an object `a` into `a_b`, and leaves out lists of objects."""
    row = {}
    for key, value in record.items():
        if isinstance(value, dict):
            row.update({f"{key}_{inner}": item for inner, item in value.items()})
        elif key not in _NESTED:
            row[key] = value
    return row


def _only(record: Row, keys: Iterable[str]) -> Row:
    return {key: record[key] for key in keys if key in record}


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "-" if value is None else str(value)


def _table(rows: list[Row], names: Iterable[str]) -> list[str]:
    shown = rows[:_MAX_SHOWN_ROWS]
    columns = [[name, *(_cell(row.get(name)) for row in shown)] for name in names if shown and name in shown[0]]
    columns = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    lines = ["  ".join(column[line] for column in columns) for line in range(len(shown) + 1) if columns]
    if lines and len(rows) > len(shown):
        lines.append(f"... and {len(rows) - len(shown)} more in .rows")
    return lines


class Answer(ABC):
    """What one command printed.

    `json` is its whole output, `stderr` holds its warnings, and `exit_code` is 1 if it found a problem.
    """

    _SHOWN_COLUMNS: ClassVar[tuple[str, ...]] = ()

    def __init__(self, json: dict[str, Any], stderr: str, exit_code: int) -> None:
        self.json = json
        self.stderr = stderr
        self.exit_code = exit_code

    @cached_property
    def rows(self) -> list[Row]:
        """The command's main table, as flat dictionaries for `pandas.DataFrame`."""
        return [_flat(record) for record in self._records()]

    @abstractmethod
    def _records(self) -> Iterable[Row]: ...

    @abstractmethod
    def _sentences(self) -> Iterable[str]: ...

    def __repr__(self) -> str:
        return "\n".join([*self._sentences(), *_table(self.rows, self._SHOWN_COLUMNS)])


class Diagnosis(Answer):
    """The answer of `check`. It has a row for each finding, the gravest first."""

    @property
    def verdict(self) -> Literal["normal", "problem", "unknown"]:
        verdict: Literal["normal", "problem", "unknown"] = self.json["verdict"]
        return verdict

    @cached_property
    def host_rows(self) -> list[Row]:
        """A row for each host, which says whether it passes."""
        return [_flat(host) for host in self.json["host_verdicts"]]

    def _records(self) -> Iterable[Row]:
        findings: list[Row] = self.json["findings"]
        return findings

    def _sentences(self) -> Iterable[str]:
        yield self.json["verdict_text"]
        for finding in self.json["findings"]:
            yield f"{finding['level']} [{finding['id']}]: {finding['message']}"
            if finding["remedy"]:
                yield f"  {finding['remedy']}"


class Report(Diagnosis):
    """The answer of `report`. It has a row for each point of each run of a collective."""

    _SHOWN_COLUMNS = ("run", "collective", "ranks", "launch", "bytes", "placement", "time_us", "busbw_gbs")
    _KEYS_OF_RUN = ("collective", "ranks", "nodes", "launch", "medium", "datatype", "reduction", "library", "source")

    @cached_property
    def rank_rows(self) -> list[Row]:
        """A row for each rank of each traced job."""
        return [_flat({"job": job["name"], **rank}) for job in self.json["jobs"] for rank in job["ranks"]]

    @cached_property
    def serving_rows(self) -> list[Row]:
        """A row for each point of each serving run."""
        runs = enumerate(self.json["serving"])
        return [_flat({"run": n, "model": run["model"], **point}) for n, run in runs for point in run["points"]]

    def _records(self) -> Iterable[Row]:
        for number, run in enumerate(self.json["runs"]):
            labels = {label["key"]: label["value"] for label in run["labels"]}
            for point in run["points"]:
                yield {"run": number, **_only(run, self._KEYS_OF_RUN), "label": labels, **point}


class Comparison(Answer):
    """The answer of `compare`. It has a row for each message size, each figure of a server or each call of a job."""

    _SHOWN_COLUMNS = (
        *("name", "placement", "bytes", "load", "measure"),
        *("a_us", "b_us", "a", "b", "a_transfer_us", "b_transfer_us", "change", "direction"),
    )

    @property
    def verdict(self) -> str:
        """How B stands to A, such as "faster", "slower" or "no-difference"."""
        return str(self.json["verdict"])

    @property
    def gate(self) -> Literal["passed", "undecided", "failed"] | None:
        """The outcome of `fail_over`, or None if that was not given."""
        gate = self.json.get("gate")
        return gate["outcome"] if gate else None

    def _records(self) -> Iterable[Row]:
        for series in self.json.get("series", []):
            for size in series["sizes"]:
                change = _only(size, ("a_us", "b_us", "change", "low", "high", "direction"))
                yield {**_only(series, ("name", "placement")), "bytes": size["from_bytes"], **change}
        for key in ("levels", "latencies", "calls"):
            yield from self.json.get(key, [])

    def _sentences(self) -> Iterable[str]:
        yield f"Verdict: {self.verdict}"
        if self.gate:
            yield f"Gate: {self.gate}"
        # The gate's failures include the defects.
        yield from self.json["gate"]["failures"] if self.gate else self.json.get("defects_of_b", [])
        yield from self.json["remarks"]


class Expectation(Answer):
    """The answer of `expect`. It has a row for each message size."""

    _SHOWN_COLUMNS = ("bytes", "time_us", "low_us", "high_us", "busbw_gbs")

    def _records(self) -> Iterable[Row]:
        points: list[Row] = self.json["points"]
        return points

    def _sentences(self) -> Iterable[str]:
        yield "{collective} on {ranks} x {gpu}".format_map(self.json)
        yield from self.json["basis"]


class Decode(Answer):
    """The answer of `decode`. It has a row for each TP size and batch."""

    _SHOWN_COLUMNS = ("split", "batch", "fits", "tpot_ms", "tpot_low_ms", "tpot_high_ms", "ttft_ms", "comm_ms")

    def _records(self) -> Iterable[Row]:
        rows: list[Row] = self.json["rows"]
        return rows

    def _sentences(self) -> Iterable[str]:
        return [*self.json["conclusions"], *self.json["warnings"], *self.json["limits"]]


class Plan(Answer):
    """The answer of `plan`. It has a row for each split that starts, the best first."""

    _SHOWN_COLUMNS = ("split", "batch", "meets_goal", "tpot_ms", "tpot_low_ms", "tpot_high_ms", "ttft_ms", "tok_s")

    @property
    def meets_goal(self) -> bool:
        """Whether the first row runs all requests within the targets."""
        return bool(self.json["meets_goal"])

    def _records(self) -> Iterable[Row]:
        plans: list[Row] = self.json["plans"]
        return plans

    def _sentences(self) -> Iterable[str]:
        return [*self.json["conclusions"], *self.json["warnings"], *self.json["limits"]]
