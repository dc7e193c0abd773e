import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from e2vid.cli import main
from e2vid.training.sweeps.plan import Plan
from e2vid.training.sweeps.results import Results, Run

REPOSITORY = Path(__file__).parents[2]
# Stands in for `e2vid fit`: its score is best at x = 0.3, and x = 13 fails.
JOB = """
import os, sys
options = dict(word[2:].split("=", 1) for word in sys.argv[1:])
open("started.txt", "a").write(" ".join(sys.argv[1:]) + "\\n")
x, seed = float(options["x"]), int(options.get("seed_everything", 0))
if x == 13 and not os.path.exists("mended"):
    sys.exit(3)
folder = os.environ["E2VID_RUN_FOLDER"] + "/version_0"
os.makedirs(folder, exist_ok=True)
rows = f"score,val/events\\n99,\\n{(x - 0.3) ** 2 + seed},{options.get('events', 7)}\\n"
open(folder + "/metrics.csv", "w").write(rows)
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(JOB)


def sweep(parameters, *options, **keys):
    file = {"program": "job.py", "method": "grid", "metric": {"name": "score"}, **keys}
    Path("s.yaml").write_text(yaml.safe_dump({**file, "parameters": parameters}))
    return main(["sweep", "s.yaml", *options])


def started():
    return Path("started.txt").read_text().splitlines()


def test_arms_are_ranked_with_their_spread_over_seeds(capsys):
    assert sweep({"x": {"values": [2.3, 1.3]}, "seed_everything": {"values": [0, 2]}}) == 0
    best, worst = (line.split("|")[1:4] for line in capsys.readouterr().out.splitlines()[2:4])
    assert [cell.strip() for cell in best + worst] == [
        "x=1.3", "2", "2 ± 1.4", "x=2.3", "2", "5 ± 1.4",
    ]  # fmt: skip
    assert len(Results.read("runs/sweeps/s/results.json").runs) == 4
    assert Path("runs/sweeps/s/results.png").stat().st_size


def test_a_failure_is_reported_and_only_it_runs_again(capsys):
    parameters = {"x": {"values": [1, 13, 2]}}
    assert sweep(parameters) == 1
    output = capsys.readouterr()
    assert "status 3" in output.err
    assert "x=2" in output.out
    Path("mended").touch()
    assert sweep(parameters) == 0
    assert started() == ["--x=1", "--x=13", "--x=2", "--x=13"]


@pytest.mark.parametrize(
    "edited", ["a=b.json", "sub/inner.yaml", "w.safetensors", "net.py", "job.py"]
)
def test_a_job_runs_again_when_a_file_that_it_reads_was_edited(edited, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("sub").mkdir()
    Path("a=b.json").write_text('{"model": "sub/model.yaml"}')
    Path("sub/model.yaml").write_text("loss: inner.yaml\nnetwork: {class_path: net.Net}")
    Path("sub/inner.yaml").write_text("teacher: w.safetensors")
    for name in "w.safetensors", "net.py":
        Path(name).touch()
    for addition in "", "", "\n#":
        Path(edited).write_text(Path(edited).read_text() + addition)
        assert sweep({"x": {"value": 1}}, "--", "--config=a=b.json") == 0
    assert len(started()) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_a_terminated_sweep_ends_its_job_and_does_not_count_it():
    Path("job.py").write_text(
        "import os, signal, time\n"
        "open('pid', 'w').write(str(os.getpid()))\n"
        "time.sleep(0.2), os.kill(os.getppid(), signal.SIGTERM), time.sleep(60)"
    )
    assert sweep({"x": {"value": 1}}) == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)
    assert not list(Path().rglob("job.json"))


def test_array_jobs_run_alone_and_are_gathered_afterwards():
    parameters = {"x": {"min": 1, "max": 3}}
    for job in "2", "0", "1":
        assert sweep(parameters, "--job", job) == 0
    assert sweep(parameters, "--job", "3") == 1
    assert sweep(parameters) == 0
    assert started() == ["--x=3", "--x=1", "--x=2"]


def test_a_bayesian_search_closes_in_on_the_optimum():
    pytest.importorskip("optuna")
    assert sweep({"x": {"min": -2.0, "max": 3.0}}, method="bayes", run_cap=12) == 0
    tried = [float(line[4:]) for line in started()]
    assert sum(abs(x - 0.3) < 0.4 for x in tried[4:]) >= 4  # chance gives one or two


def test_arms_that_met_other_validation_sets_are_not_ranked(capsys):
    assert sweep({"x": {"value": 1}, "events": {"values": [5, 6]}}) == 1
    assert "different validation sets" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "keys", "complaint"),
    [
        ({"x": {"min": 0.0, "max": 1.0}}, {}, "a grid takes values"),
        ({"x": {"min": 0.0, "max": 1.0}}, {"method": "random"}, "run_cap"),
        ({"x": {"values": []}}, {}, "not laid out"),
        ({"x": 3}, {}, "not laid out"),
        ({"x": {"value": 1}}, {"metric": {}}, "lacks the key 'name'"),
        ({"x": {"value": 1}}, {"command": ["${args_json_file}"]}, "not supported"),
    ],
)
def test_a_bad_file_is_one_line(parameters, keys, complaint, capsys):
    assert sweep(parameters, **keys) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "s.yaml" in line
    assert complaint in line


@pytest.mark.parametrize("file", sorted(REPOSITORY.glob("sweeps/*.yaml")), ids=lambda f: f.stem)
def test_jobs_get_the_arguments_of_a_real_agent_and_fit_takes_them(file, monkeypatch, capsys):
    agent = pytest.importorskip("wandb.sdk.launch.sweeps.utils")
    monkeypatch.chdir(REPOSITORY)
    plan = Plan.read(file)
    assert plan.program  # `wandb sweep` refuses a file without it
    values = plan.values(plan.quantiles(plan.jobs - 1))
    told = {"args": {name: {"value": value} for name, value in values.items()}}
    command = plan.command(values)
    assert command[:5] == [sys.executable, "-m", "e2vid", command[3], command[4]]
    assert command[-len(values) :] == agent.create_sweep_command_args(told)["args"]

    with pytest.raises(SystemExit) as stop:
        main([*command[3:], "--print_config"])
    assert stop.value.code == 0
    resolved = yaml.safe_load(capsys.readouterr().out)
    for name, value in values.items():
        found = resolved
        for key in name.split("."):
            found = found[key]
        value = None if value == "null" else value
        assert found == (found | value if isinstance(value, dict) else value)


def test_a_real_fit_is_ranked_by_its_own_log(monkeypatch, tmp_path):
    monkeypatch.chdir(REPOSITORY)
    small = "--data.batches_per_epoch=2", "--data.validation_sequences=1"
    assert main(["sweep", "sweeps/smoke.yaml", f"-o{tmp_path}", "--count=1", "--", *small]) == 0
    (run,) = json.loads((tmp_path / "results.json").read_text())["runs"]
    assert run["metrics"]["step"] == 3
    assert run["metrics"]["speed/sequences_per_s"] > 0
    assert list(tmp_path.glob("*/version_0/model.safetensors"))


def test_results_come_from_wandb_too(monkeypatch):
    wandb = pytest.importorskip("wandb")
    runs = [
        SimpleNamespace(state=state, config={"x": x, "other": 0}, summary={"score": x, "file": {}})
        for x, state in [(1, "finished"), (2, "finished"), (3, "crashed")]
    ]
    config = {"metric": {"name": "score", "goal": "maximize"}, "parameters": {"x": {}}}
    sweeps = {"me/project/id": SimpleNamespace(config=config, runs=runs)}
    monkeypatch.setattr(wandb, "Api", lambda: SimpleNamespace(sweep=sweeps.get))
    assert list(Results.read("wandb:me/project/id").arms()) == ["x=2", "x=1"]


def test_two_arms_are_compared_seed_by_seed():
    scores = {("a", 0): 0.5, ("a", 1): 0.9, ("b", 1): 0.6, ("b", 0): 0.4}
    runs = [Run({"x": x, "seed_everything": seed}, {"m": m}, 1) for (x, seed), m in scores.items()]
    last = Results("m", True, runs).table().splitlines()[-1]
    assert [cell.strip() for cell in last.split("|")[1:-1]] == [
        "first minus second",
        "2",
        "0.2 ± 0.14",
    ]
