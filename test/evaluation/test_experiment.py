import csv
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import phd_sensor_control
from phd_sensor_control import workers
from phd_sensor_control.cli import main
from phd_sensor_control.config import load_config
from phd_sensor_control.errors import WorkerError
from phd_sensor_control.evaluation import experiment
from phd_sensor_control.evaluation.metrics import ospa
from phd_sensor_control.evaluation.trial import run_trial
from phd_sensor_control.recordings import run_store
from phd_sensor_control.simulation.closed_loop import run_closed_loop

RUNS = 8
GATED = "gated_reward:reward"
ARGUMENTS = f"experiment --config paper --policy {GATED} random --steps 12 --runs {RUNS} --seed 5"
TINY = "experiment --config paper --steps 2 --jobs 1"
CLI = "phd_sensor_control.cli"


def run(arguments, out):
    return main([*arguments.split(), "--out", str(out)])


def results(folder):
    """All that must not depend on how the runs were shared out."""
    summary = json.loads((folder / "summary.json").read_text())
    del summary["timing"]
    return summary, (folder / "steps.csv").read_text()


def rows_in(folder):
    return list(csv.DictReader(results(folder)[1].splitlines()))


def stored_runs(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("runs/[!.]*.npz")}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


@contextmanager
def started(module, arguments, *paths, **options):
    sources = [str(Path(phd_sensor_control.__file__).parents[1]), str(Path(__file__).parent)]
    search_path = os.pathsep.join([*sources, *filter(None, [os.environ.get("PYTHONPATH")])])
    with subprocess.Popen(
        [sys.executable, "-m", module, *arguments.split(), *map(str, paths)],
        env={**os.environ, "PYTHONPATH": search_path, "OMP_NUM_THREADS": "1"},
        start_new_session=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_process")
    assert run(f"{ARGUMENTS} --jobs 1", folder) == 0
    return folder


@pytest.fixture
def gate(tmp_path, monkeypatch):
    """Until this file is removed, an experiment beside it stalls once it has finished a run."""
    monkeypatch.setenv("GATED_OUT", str(tmp_path))
    (tmp_path / "gate").touch()
    return tmp_path / "gate"


def test_run_r_is_the_closed_loop_with_seed_s_plus_r(reference):
    rows = rows_in(reference)
    assert ",".join(rows[0]).startswith("filter,policy,run,step,ospa,localisation,cardinality")
    assert len(rows) == 2 * RUNS * 12
    expected = []
    for step in run_closed_loop(load_config("paper", {"planner.policy": "random"}), 5 + 3, 12):
        found = np.reshape([estimate.position for estimate in step.estimates], (-1, 2)).T
        expected.append((step.number, ospa(found, step.truth.positions, 100).total))
    own = [row for row in rows if (row["policy"], row["run"]) == ("random", "3")]
    assert [(int(row["step"]), float(row["ospa"])) for row in own] == expected
    assert float(own[-1]["bound"]) < float(own[0]["bound"])
    mean = np.mean([float(row["ospa"]) for row in rows if row["policy"] == GATED])
    assert results(reference)[0]["results"][0]["whole"]["ospa"]["mean"] == pytest.approx(mean)
    assert (reference / "ospa.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_a_stop_keeps_finished_runs_and_many_processes_resume_to_the_same_results(
    reference, gate, tmp_path, stop
):
    arguments = f"{ARGUMENTS} --jobs 2"
    with started(CLI, f"{arguments} --out", tmp_path, stderr=subprocess.PIPE) as process:
        wait_until(lambda: stored_runs(tmp_path))
        os.killpg(process.pid, stop)
        # Workers hold the pipe too, so this returns only once they have all gone.
        assert process.communicate(timeout=120)[1] == b""
        assert process.returncode == 130
    kept = stored_runs(tmp_path)
    assert 0 < len(kept) < 2 * RUNS
    assert results(tmp_path)[0]["complete"] is False

    gate.unlink()
    assert run(arguments, tmp_path) == 0
    assert kept.items() <= stored_runs(tmp_path).items()
    assert results(tmp_path) == results(reference)


def test_ctrl_c_in_the_first_run_leaves_nothing_in_the_way(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(experiment, "run_trial", lambda *_: signal.raise_signal(signal.SIGINT))
        assert run(f"{TINY} --runs 1", tmp_path) == 130
    assert run(f"{TINY} --runs 1", tmp_path) == 0


def test_earlier_results_stay_until_their_replacement_is_resumed_and_finished(
    tmp_path, monkeypatch
):
    assert run(f"{TINY} --policy kl --runs 1 --figure svg", tmp_path) == 0
    earlier, seeds = (results(tmp_path), stored_runs(tmp_path)), []

    def trial(config, seed):
        seeds.append(seed)
        if seeds in ([0], [0, 0, 1]):
            raise KeyboardInterrupt
        return run_trial(config, seed)

    monkeypatch.setattr(experiment, "run_trial", trial)
    again = f"{TINY} --policy random --runs 2 --overwrite"
    assert run(again, tmp_path) == 130
    assert not list(tmp_path.glob("unfinished*"))
    assert run(again, tmp_path) == 130
    assert (results(tmp_path), stored_runs(tmp_path)) == earlier
    assert results(tmp_path / "unfinished-1")[0]["complete"] is False

    assert run(again, tmp_path) == 0
    assert seeds == [0, 0, 1, 1]
    assert {row["policy"] for row in rows_in(tmp_path)} == {"random"}
    assert len(stored_runs(tmp_path)) == 2
    assert sorted(os.listdir(tmp_path)) == ["ospa.png", "runs", "steps.csv", "summary.json"]
    assert run(f"{TINY} --policy random --runs 3", tmp_path) == 0
    assert seeds[4:] == [2]


def test_dask_gives_the_same_results_though_a_worker_is_killed(reference, gate, tmp_path):
    distributed = pytest.importorskip("distributed")
    address_file = tmp_path / "scheduler.json"
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    with ExitStack() as stack:

        def dask(role, arguments):
            arguments = f"{local} {arguments} --scheduler-file"
            module = f"distributed.cli.dask_{role}"
            return stack.enter_context(started(module, arguments, address_file, cwd=tmp_path))

        dask("scheduler", "--port 0")
        victim, _ = (dask("worker", f"--nthreads 1 --no-nanny --name {name}") for name in "ab")
        client = stack.enter_context(distributed.Client(scheduler_file=address_file, timeout=120))
        client.wait_for_workers(2, timeout=120)
        arguments = f"{ARGUMENTS} --scheduler {client.scheduler.address} --out"
        process = stack.enter_context(started(CLI, arguments, tmp_path))
        wait_until(lambda: stored_runs(tmp_path) and all(client.processing().values()))
        victim.kill()
        gate.unlink()
        assert process.wait(timeout=120) == 0
        assert len(client.nthreads()) == 1
    assert results(tmp_path) == results(reference)


def test_an_unreachable_scheduler_is_a_clear_error(tmp_path, monkeypatch, capsys):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert run(f"{ARGUMENTS} --scheduler {address}", tmp_path / "out") == 1
    assert f"cannot reach a Dask scheduler at {address}" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_cluster_with_other_code_is_refused_before_any_run(monkeypatch):
    distributed = pytest.importorskip("distributed")
    # The scheduler is a thread of this process, and the worker a process of its own.
    monkeypatch.setattr(workers, "package_fingerprint", os.getpid)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, worker_dashboard_address=None, **local) as cluster,
        pytest.raises(WorkerError, match="differs from the one here, on tcp://127.0.0.1"),
        workers.open_runner(1, cluster.scheduler_address),
    ):
        pass


def test_a_worker_with_other_code_is_refused():
    parcel = experiment._Parcel.of(load_config("paper", {"planner.policy": GATED}), {})
    with pytest.raises(WorkerError, match="copy of phd_sensor_control differs"):
        experiment._run("renyi", replace(parcel, package="another"), 0)
    with pytest.raises(WorkerError, match="copy of gated_reward differs"):
        experiment._run("renyi", replace(parcel, own_modules=(("gated_reward", "another"),)), 0)


def test_an_experiment_can_grow_but_never_mixes_settings_or_code(tmp_path, capsys, monkeypatch):
    assert run(f"{TINY} --policy kl --runs 1", tmp_path) == 0
    first = stored_runs(tmp_path)
    assert run(f"{TINY} --runs 2", tmp_path) == 0
    assert first.items() < stored_runs(tmp_path).items()
    grown = results(tmp_path)
    assert [entry["policy"] for entry in grown[0]["results"]] == ["renyi", "kl", "pent", "random"]

    for change, reason in {
        "--runs 2 --set planner.alpha=0.9": "planner.alpha was 0.5 and is now 0.9",
        "--runs 2 --seed 1": "seed was 0 and is now 1",
        "--runs 2 --policy kl": "runs with planner.policy=renyi, which this one leaves out",
        "--runs 1": "it had 2 runs",
    }.items():
        assert run(f"{TINY} {change}", tmp_path) == 2
        assert reason in capsys.readouterr().err
    monkeypatch.setattr(run_store, "package_fingerprint", lambda: "another")
    assert run(f"{TINY} --runs 2", tmp_path) == 2
    assert "code has changed" in capsys.readouterr().err
    assert results(tmp_path) == grown

    assert run(f"{TINY} --policy pent --runs 1 --overwrite", tmp_path) == 0
    assert len(stored_runs(tmp_path)) == 1


def test_a_sweep_sets_each_value_and_a_torn_run_is_done_again(tmp_path):
    arguments = f"{TINY} --runs 1 --set planner.policy=kl --sweep world.targets=[],[500,500,0,0]"
    assert run(arguments, tmp_path) == 0
    rows = [(row["policy"], row["world.targets"], row["true_count"]) for row in rows_in(tmp_path)]
    assert rows[::2] == [("kl", "[]", "0.0"), ("kl", "[500.0, 500.0, 0.0, 0.0]", "1.0")]
    whole = results(tmp_path)
    torn = next(tmp_path.glob("runs/*.npz"))
    torn.write_bytes(torn.read_bytes()[:100])
    assert run(arguments, tmp_path) == 0
    assert results(tmp_path) == whole


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("--policy renyl", "the nearest is 'renyi'"),
        ("--policy no_such_module:reward", "no_such_module"),
        ("--sweep planner.alpha=0.5,2", "planner.alpha: must be"),
        ("--sweep planner.alpha=0.5,1 --set planner.alpha=1", "given twice"),
        ("--set robot.count=5", "world.starts"),
        ("--runs 999999999", "steps in all"),
    ],
)
def test_wrong_settings_are_refused_before_anything_is_written(change, message, tmp_path, capsys):
    assert run(f"{TINY} {change}", tmp_path / "out") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_results_of_another_command_are_left_alone(tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    assert run(f"{TINY} --runs 1", tmp_path) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def test_resuming_leaves_a_summary_that_replay_wrote_since(tmp_path, capsys):
    assert run(f"{TINY} --policy kl --runs 1 --figure svg", tmp_path) == 0
    assert "<svg" in (tmp_path / "ospa.svg").read_text()
    (tmp_path / "summary.json").write_text('{"command": "replay"}')
    assert run(f"{TINY} --policy kl --runs 2", tmp_path) == 2
    assert "written by another command" in capsys.readouterr().err
    assert (tmp_path / "summary.json").read_text() == '{"command": "replay"}'
