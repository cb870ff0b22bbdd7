"""The reading commands from Python, through the real binary and real pandas."""

import inspect
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import commroof
from commroof import _binary

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "tests/samples"
PROFILE = ROOT / "tests/stored/1-from-0.2/profile"
LOG, H200 = SAMPLES / "all_reduce.log", ROOT / "examples/h200.json"
PACKAGE, BINARY = Path(commroof.__file__).parent, _binary.find()

FUNCTIONS = [commroof.check, commroof.compare, commroof.decode, commroof.expect, commroof.plan, commroof.report]
# A replay measures, so it and the options that place it are no part of the reading interface.
REPLAY = "--replay --hosts --launcher --per-node --rendezvous --timeout --devices --nccl-lib --backend"
WITHOUT_KEYWORD = {"--help", "--json", "--system", *REPLAY.split()}


def output_of(*arguments):
    return subprocess.run([BINARY, *arguments], capture_output=True, text=True).stdout


def frame(rows):
    """Also requires that the rows are flat."""
    for value in (value for row in rows for value in row.values()):
        assert not any(isinstance(item, dict) for item in (value if isinstance(value, list) else [value]))
    return pd.DataFrame(rows)


@pytest.fixture
def doubled(tmp_path):
    """Two folders of three runs each, where B takes twice as long as A."""
    for side, factor in (("a", 1), ("b", 2)):
        (tmp_path / side).mkdir()
        for repeat in range(3):
            result = json.loads(output_of("import", LOG, "--json"))
            result["runs"][0]["source"]["file"] = f"{side}{repeat}.log"
            for point in result["runs"][0]["points"]:
                point["time_us"] *= factor * (1 + repeat / 1000)
            (tmp_path / side / f"{repeat}.json").write_text(json.dumps(result))
    return tmp_path / "a", tmp_path / "b"


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_keywords_are_the_options_of_the_binary(function):
    options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)(?:, --\w+)?( \S)?", output_of(function.__name__, "--help"), re.M)
    takes_value = {name: bool(value) for name, value in options}
    offered = output_of("complete", "--", "commroof", function.__name__, "--").split()
    keywords = [p for p in inspect.signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY]
    words = [commroof._commands._words(keyword.name, "x") for keyword in keywords]
    assert {option for option, *_ in words} == set(offered) - WITHOUT_KEYWORD
    for keyword, (option, *value) in zip(keywords, words, strict=True):
        assert bool(value) == takes_value[option] == (keyword.annotation != "bool"), option


def test_a_problem_is_an_answer():
    answer = commroof.check(SAMPLES / "hang")
    assert (answer.verdict, answer.exit_code) == ("problem", 1)
    assert answer.json == json.loads(output_of("check", SAMPLES / "hang", "--json"))
    assert frame(answer.rows).loc[0, ["id", "level", "ranks"]].tolist() == ["rank-missing", "error", [2]]
    assert "Rank 2 never entered all_reduce" in repr(answer)


def test_a_bar_is_a_number_or_a_mapping():
    assert commroof.check(LOG, min_busbw=300, strict=True).exit_code == 0
    answer = commroof.check(LOG, SAMPLES / "topo.txt", min_busbw={"all_reduce": 400})
    assert frame(answer.host_rows).loc[0, ["result", "busbw_gbs"]].tolist() == ["fail", 364.34]


def test_a_flag_is_passed_only_if_it_is_true():
    assert [commroof.check(SAMPLES / "topo.txt", strict=strict).exit_code for strict in (False, True)] == [0, 1]


def test_a_report_has_a_row_for_each_point():
    answer = commroof.report(H200, label={"site": "east", "rack": 7})
    points = frame(answer.rows)
    assert len(points) == sum(len(run["points"]) for run in json.loads(H200.read_text())["runs"])
    assert points.dtypes[["bytes", "ranks", "time_us", "single_p99_us"]].tolist() == [int, int, float, float]
    assert points.loc[0, ["library_name", "label_site", "label_rack"]].tolist() == ["NCCL", "east", "7"]
    assert "single" not in points
    assert repr(answer).endswith(f"and {len(points) - 24} more in .rows")


def test_a_report_has_rows_for_ranks_and_servers():
    answer = commroof.report(PROFILE, SAMPLES / "serving.jsonl")
    ranks = frame(answer.rank_rows)
    assert ranks["rank"].tolist() == [0, 1, 2, 3]
    assert (ranks.step_compute_us > 0).all()
    assert frame(answer.serving_rows).loc[0, ["concurrency", "tok_s", "tpot_p50_ms"]].tolist() == [8, 500, 15.25]


def test_a_comparison_has_a_row_for_each_size_and_a_gate(doubled):
    answer = commroof.compare(*doubled, fail_over=5)
    assert (answer.verdict, answer.gate, answer.exit_code) == ("slower", "failed", 1)
    assert answer.json["gate"]["allowed"] == 0.05
    sizes = frame(answer.rows)
    assert sizes.dtypes[["bytes", "a_us", "low"]].tolist() == [int, float, float]
    assert sizes.change.tolist() == pytest.approx([1] * 12)
    assert answer.json["gate"]["failures"][0] in repr(answer)
    assert commroof.compare(*reversed(doubled), fail_over="5%").gate == "passed"


@pytest.mark.parametrize(("path", "column"), [(SAMPLES / "serving.jsonl", "measure"), (PROFILE, "b_transfer_us")])
def test_servers_and_traces_are_compared_too(path, column):
    answer = commroof.compare(path, path)
    assert answer.gate is None
    assert frame(answer.rows)[column].notna().all()
    assert column in repr(answer)


def test_the_arms_of_one_study_are_compared():
    study = ROOT / "tests/stored/1/study.json"
    a, b = [arm["name"] for arm in json.loads(study.read_text())["study"]["arms"] if arm["status"] == "measured"][:2]
    answer = commroof.compare(study, arm_a=a, arm_b=b)
    assert answer.json == json.loads(output_of("compare", study, "--arm-a", a, "--arm-b", b, "--json"))


def test_sizes_are_numbers_words_or_a_column():
    answer = commroof.expect("all_reduce", gpu="h100", sizes=[1024, "1M-2M"])
    points = frame(answer.rows)
    assert points.bytes.tolist() == [1 << 10, 1 << 20, 2 << 20]
    assert points.time_us.between(points.low_us, points.high_us).all()
    assert commroof.expect("all_reduce", gpu="h100", sizes=points.bytes).rows == answer.rows
    assert "busbw_gbs" in repr(answer)


def test_a_plan_has_a_row_for_each_split(tmp_path):
    answer = commroof.plan(model="llama-3.1-70b", gpu="h100", gpus=4, output=tmp_path / "out")
    plans = frame(answer.rows)
    assert answer.meets_goal
    assert plans.dtypes[["tp", "fits", "parts_kv_ms", "memory_weight_bytes"]].tolist() == [int, bool, float, int]
    assert plans.launch_first_node[0].startswith("vllm serve")
    assert answer.json["conclusions"][0] in repr(answer)
    assert (tmp_path / "out/plan.html").exists()


def test_a_model_that_does_not_fit_has_no_rows():
    answer = commroof.plan(model="deepseek-v3", gpu="l40s", gpus=1)
    assert (answer.meets_goal, answer.rows) == (False, [])
    assert "does not fit" in repr(answer)


def test_an_object_that_one_row_lacks_makes_no_column_of_its_own():
    answer = commroof.decode(model=SAMPLES / "model-config.json", gpu="h100", tp=(1, 2), batch=8)
    rows = frame(answer.rows)
    assert rows.graph_time_us.isna().tolist() == [True, False]
    assert not {"graph", "collectives"} & set(rows)
    assert "TP 2" in repr(answer)


@pytest.mark.parametrize("name", ["-", "--", "--help", "[a,b]", "a b; $(c)", os.fsdecode(b"\xff.log")])
def test_every_name_is_a_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(LOG, name)
    assert commroof.check(name, reference=Path(name)).verdict == "normal"


@pytest.mark.parametrize("value", ["--help", "--", ""])
def test_every_value_is_a_value(value):
    with pytest.raises(commroof.Error, match=f"^--gpu: the GPU '{value}' is unknown"):
        commroof.check(LOG, gpu=value, strict=True)


def test_an_empty_list_of_references_does_not_pass():
    with pytest.raises(commroof.Error, match="--reference: the value is empty"):
        commroof.check(LOG, reference=[])


def test_bad_input_raises_with_the_message_of_the_binary(tmp_path):
    with pytest.raises(commroof.Error, match=r"absent\.log") as raised:
        commroof.check(tmp_path / "absent.log")
    # A pool of processes pickles what a worker raises.
    assert pickle.loads(pickle.dumps(raised.value)).exit_code == 2


@pytest.mark.parametrize(
    ("script", "code", "words"), [("echo 'error: no GPU.' >&2; exit 3", 3, "^no GPU"), ("kill -9 $$", -9, "signal 9")]
)
def test_any_other_end_raises_too(script, code, words, monkeypatch):
    monkeypatch.setattr(_binary, "find", lambda: "/bin/sh")
    with pytest.raises(commroof.Error, match=words) as raised:
        _binary.run(["-c", script])
    assert raised.value.exit_code == code


def test_a_warning_is_raised_at_the_line_of_the_caller():
    with pytest.warns(commroof.CommroofWarning, match="^--nics and --network have no effect") as caught:
        answer = commroof.expect("all_reduce", gpu="h100", nics="8x400")
    assert caught[0].filename == __file__
    assert "have no effect" in answer.stderr


def test_the_version_is_that_of_the_binary():
    assert output_of("--version").split()[1] == commroof.__version__
    assert not hasattr(commroof, "version")


def install(root, site, binaries, records):
    """`records` maps each folder that holds a distribution to the script that its RECORD names."""
    shutil.copytree(PACKAGE, root / site / "commroof", ignore=shutil.ignore_patterns("torch"))
    for binary in binaries:
        (root / binary).parent.mkdir(parents=True, exist_ok=True)
        (root / binary).symlink_to(BINARY)
    for folder, script in records.items():
        info = root / folder / "commroof-0.2.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: commroof\nVersion: 0.2.0\n")
        (info / "RECORD").write_text(f"commroof/__init__.py,,\n{script},,\n")


def python(*arguments, path):
    environment = {"PYTHONPATH": os.pathsep.join(map(str, path))}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


SITE = "venv/lib/python3/site-packages"


@pytest.mark.parametrize(
    ("site", "expected", "records"),
    [
        (SITE, "venv/bin/commroof", {}),
        ("venv/lib/target", "venv/lib/target/bin/commroof", {"venv/lib/target": "../../bin/commroof"}),
        ("prefix/lib/commroof/python", "prefix/bin/commroof", {}),
        ("build/python", "build/commroof", {}),
    ],
)
def test_each_installation_finds_its_own_binary_beside_a_wheel(site, expected, records, tmp_path):
    install(tmp_path, site, {expected, "venv/bin/commroof"}, {SITE: "../../../bin/commroof", **records})
    done = python("-c", "import commroof; print(commroof._binary.find())", path=[tmp_path / site, tmp_path / SITE])
    assert done.stdout.strip() == str(tmp_path / expected), done.stderr


def test_a_package_without_its_binary_says_so(tmp_path):
    install(tmp_path, "checkout/python", ["venv/bin/commroof"], {SITE: "../../../bin/commroof"})
    done = python("-m", "commroof", path=[tmp_path / "checkout/python", tmp_path / SITE])
    assert done.returncode == 1
    assert re.fullmatch(r"error: the package in \S+ has no commroof binary.*\n", done.stderr)


def test_the_module_is_the_command():
    done = python("-m", "commroof", "check", SAMPLES / "hang", path=[PACKAGE.parent])
    assert (done.returncode, done.stdout) == (1, output_of("check", SAMPLES / "hang"))


def test_the_import_needs_neither_pytorch_nor_pandas():
    done = python("-c", "import commroof, sys; print({'torch', 'pandas'} & set(sys.modules))", path=[PACKAGE.parent])
    assert done.stdout == "set()\n"


def test_the_examples_of_the_manual_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.S)
    assert blocks
    exec("".join(blocks), {})
