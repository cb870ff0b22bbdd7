"""The reading commands. A keyword is the binary's option of that name, which `commroof COMMAND --help` explains."""

from __future__ import annotations

import inspect
import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _binary
from ._answers import Answer, Comparison, Decode, Diagnosis, Expectation, Plan, Report

if TYPE_CHECKING:  # Python 3.9 cannot evaluate these.
    StrPath = str | os.PathLike[str]
    Paths = StrPath | Iterable[StrPath]
    Counts = int | Iterable[int]
    Numbers = float | Iterable[float]
    Limit = float | Mapping[str, float]

_AnswerT = TypeVar("_AnswerT", bound=Answer)

_FLAGS = {"all_sizes", "deepep", "details", "engine_uses_nccl", "overwrite", "strict"}
_INPUTS = {"from_", "reference"}
_REPEATED = {"label", "max_latency_us", "min_busbw"}


def _is_one(value: object) -> bool:
    return isinstance(value, (str, os.PathLike)) or not isinstance(value, Iterable)


def _text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _path(path: StrPath) -> str:
    """Keeps the binary from taking a name for an option, for standard input (-) or for a list ([a,b])."""
    text = os.fsdecode(path)
    return f"./{text}" if text.startswith(("-", "[")) else text


def _words(keyword: str, value: Any) -> list[str]:  # noqa: ANN401
    option = "--" + keyword.rstrip("_").replace("_", "-")
    if value is None or keyword in _FLAGS:
        return [option] if value else []
    items = [value] if _is_one(value) else value
    if isinstance(value, Mapping):
        texts = [f"{key}={item}" for key, item in value.items()]
    elif keyword in _INPUTS:
        # The binary refuses an empty value, so a glob that matches nothing cannot switch a reference off.
        texts = [_path(item) for item in items] or [""]
    elif keyword in _REPEATED:
        texts = [str(item) for item in items]
    else:
        texts = [",".join(map(_text, items))]
    # The word after an option is its value, even if it begins with a dash.
    return [word for text in texts for word in (option, text)]


def _ask(kind: type[_AnswerT], command: str, positional: Iterable[StrPath], options: Mapping[str, Any]) -> _AnswerT:
    words = [word for keyword, value in options.items() for word in _words(keyword, value)]
    stdout, stderr, exit_code = _binary.run([command, *map(_path, positional), "--json", *words])
    for line in stderr.splitlines():
        warnings.warn(line.removeprefix("warning: "), _binary.CommroofWarning, stacklevel=3)
    return kind(json.loads(stdout), stderr, exit_code)


def _keywords(function: Callable[..., Answer], parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Picks the options from a function's locals, so that its signature is their only list."""
    signature = inspect.signature(function).parameters
    return {name: parameters[name] for name in signature if signature[name].kind is inspect.Parameter.KEYWORD_ONLY}


def check(
    path: StrPath,
    *more_paths: StrPath,
    strict: bool = False,
    label: Mapping[str, object] | str | Iterable[str] | None = None,
    collective: str | None = None,
    ranks: int | None = None,
    nodes: int | None = None,
    gpu: str | None = None,
    link: str | float | None = None,
    nics: str | None = None,
    min_busbw: Limit | None = None,
    max_latency_us: Limit | None = None,
    reference: Paths | None = None,
    tolerance: float | str | None = None,
    config: StrPath | None = None,
    engine: str | None = None,
    precision: str | None = None,
    kv_precision: str | None = None,
    tp: int | None = None,
    ep: int | None = None,
    dp: int | None = None,
    pp: int | None = None,
) -> Diagnosis:
    """Says whether results are normal, or why a job crashed, hung or is slow. `tolerance` is in percent."""
    return _ask(Diagnosis, "check", [path, *more_paths], _keywords(check, locals()))


def report(
    path: StrPath,
    *more_paths: StrPath,
    floor_max_bytes: int | str | None = None,
    label: Mapping[str, object] | str | Iterable[str] | None = None,
    collective: str | None = None,
    ranks: int | None = None,
    nodes: int | None = None,
    gpu: str | None = None,
    link: str | float | None = None,
    nics: str | None = None,
    min_busbw: Limit | None = None,
    max_latency_us: Limit | None = None,
    reference: Paths | None = None,
    tolerance: float | str | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
) -> Report:
    """Reads results, logs and traces, and returns every measurement with its analysis. `tolerance` is in percent."""
    return _ask(Report, "report", [path, *more_paths], _keywords(report, locals()))


def compare(
    a: StrPath,
    b: StrPath | None = None,
    *,
    fail_over: float | str | None = None,
    arm_a: str | None = None,
    arm_b: str | None = None,
    all_sizes: bool = False,
    label: Mapping[str, object] | str | Iterable[str] | None = None,
    collective: str | None = None,
    ranks: int | None = None,
    nodes: int | None = None,
    gpu: str | None = None,
    link: str | float | None = None,
    nics: str | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
) -> Comparison:
    """Says whether B is faster or slower than A. `fail_over` is in percent. To compare arms, give one study as `a`."""
    return _ask(Comparison, "compare", [a] if b is None else [a, b], _keywords(compare, locals()))


def expect(
    collective: str,
    *,
    gpu: str,
    ranks: int | None = None,
    nodes: int | None = None,
    nics: str | None = None,
    network: str | None = None,
    link: str | float | None = None,
    launch: str | None = None,
    gpus_per_thread: int | None = None,
    sizes: int | str | Iterable[int | str] | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
) -> Expectation:
    """Says what healthy hardware gives at every message size."""
    return _ask(Expectation, "expect", [collective], _keywords(expect, locals()))


def plan(
    *,
    model: StrPath,
    gpu: str | None = None,
    gpus: int | None = None,
    concurrency: int | None = None,
    tpot_ms: float | None = None,
    ttft_ms: float | None = None,
    model_type: str | None = None,
    engine: str | None = None,
    precision: str | None = None,
    kv_precision: str | None = None,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    from_: Paths | None = None,
    engine_uses_nccl: bool = False,
    collective: str | None = None,
    ranks: int | None = None,
    nodes: int | None = None,
    link: str | float | None = None,
    nics: str | None = None,
    gpu_memory_gib: float | None = None,
    gpu_bandwidth_gbs: float | None = None,
    gpu_tflops: Numbers | None = None,
    details: bool = False,
    output: StrPath | None = None,
    overwrite: bool = False,
) -> Plan:
    """Says how to split an LLM over your GPUs, and how to start it."""
    return _ask(Plan, "plan", [], _keywords(plan, locals()))


def decode(
    *,
    model: StrPath | None = None,
    gpu: str | None = None,
    tp: Counts | None = None,
    ep: int | None = None,
    dp: int | None = None,
    pp: int | None = None,
    deepep: bool = False,
    batch: Counts | None = None,
    observed_tok_s: Numbers | None = None,
    latency_us: Numbers | None = None,
    layers: int | None = None,
    hidden: int | None = None,
    model_type: str | None = None,
    engine: str | None = None,
    precision: str | None = None,
    kv_precision: str | None = None,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    from_: Paths | None = None,
    engine_uses_nccl: bool = False,
    collective: str | None = None,
    ranks: int | None = None,
    nodes: int | None = None,
    link: str | float | None = None,
    nics: str | None = None,
    gpu_memory_gib: float | None = None,
    gpu_bandwidth_gbs: float | None = None,
    gpu_tflops: Numbers | None = None,
    details: bool = False,
    output: StrPath | None = None,
    overwrite: bool = False,
) -> Decode:
    """Predicts an LLM's TPOT and TTFT for a split, and what communication costs it."""
    return _ask(Decode, "decode", [], _keywords(decode, locals()))
