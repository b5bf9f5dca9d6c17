"""Runs on a cluster or in processes, and runs that are interrupted."""

import logging
import os
import subprocess
import sys

import pytest
from distributed import Client
from helpers import blobs, motion

from nearsense import Dataset, InputError, compress, jobs, tune
from nearsense.evaluation import cross_validation
from nearsense.pipeline import testing

DATA = Dataset.from_arrays(*blobs(900, channels=12))
OPTIONS = {"budgets": [0.001, 0.1], "max_flash": 3000}


@pytest.fixture(scope="module")
def expected():
    return tune(DATA, jobs=1, **OPTIONS).model_dump()


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A client of a scheduler on loopback, and its two worker processes."""
    file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    roles = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *common], stderr=subprocess.DEVNULL)
        for role in roles
    ]
    try:
        with Client(scheduler_file=str(file), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_windows_and_compress_give_the_same_front_on_a_cluster(dask):
    table = motion(subjects=3, seconds=20)
    for job in (
        lambda **more: tune(table, hardware="bma400", window_s=2, budgets=3, **more),
        lambda **more: compress(DATA, measurements=[2, 3], head="softmax", **more),
    ):
        assert job(scheduler=dask[0].scheduler.address).model_dump() == job().model_dump()


def test_a_worker_dies_mid_run(dask, expected, monkeypatch):
    client, workers = dask
    run_elsewhere = jobs._run_elsewhere

    def with_a_death(*job):
        for result in run_elsewhere(*job):
            workers[0].kill()
            yield result

    monkeypatch.setattr(jobs, "_run_elsewhere", with_a_death)
    assert tune(DATA, scheduler=client.scheduler.address, **OPTIONS).model_dump() == expected
    assert workers[0].poll() is not None


def test_folds_in_processes_give_the_same_front(expected, monkeypatch):
    def only_elsewhere(*arguments):
        raise AssertionError(f"a fold ran in the test's own process, {os.getpid()}")

    monkeypatch.setattr(testing, "MIN_PROCESS_S", 0)
    monkeypatch.setattr(testing.Procedure, "refit", only_elsewhere)
    assert tune(DATA, jobs=2, **OPTIONS).model_dump() == expected
    with pytest.raises(AssertionError, match="own process"):
        tune(DATA, jobs=1, **OPTIONS)


def test_an_address_that_is_none_is_named():
    with pytest.raises(InputError, match="No Dask scheduler"):
        tune(DATA, scheduler="nonsense://")


def test_an_interrupted_run_resumes_and_then_leaves_nothing(
    expected, monkeypatch, unfinished, caplog
):
    run_job, calls = cross_validation._run_job, []

    def counted(data, job):
        if job.candidates[0].learner.is_slow:
            calls.append(job)
            if len(calls) == 16:
                raise KeyboardInterrupt
        return run_job(data, job)

    monkeypatch.setattr(cross_validation, "_run_job", counted)
    with pytest.raises(KeyboardInterrupt):
        tune(DATA, jobs=1, **OPTIONS)
    caplog.set_level(logging.INFO, "nearsense")
    tune(DATA, seed=1, **OPTIONS)
    assert "Resuming" not in caplog.text
    assert tune(DATA, **OPTIONS).model_dump() == expected
    assert "6 of these 6 jobs" in caplog.text
    assert "of these 5 jobs" in caplog.text
    assert list(unfinished.iterdir()) == []


def test_a_damaged_job_is_done_again(expected, monkeypatch, unfinished):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(testing._Tester, "trials", interrupt)
        with pytest.raises(KeyboardInterrupt):
            tune(DATA, jobs=1, **OPTIONS)
    outputs = list(unfinished.rglob("output.pkl"))
    for path in outputs:
        path.write_bytes(path.read_bytes()[:20])
    assert outputs
    assert tune(DATA, **OPTIONS).model_dump() == expected
