import subprocess
import sys

import pytest
from helpers import sensor_table
from hypothesis import settings

import nearsense
from nearsense import cli, jobs
from nearsense.pipeline import testing
from nearsense.search import windows

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def unfinished(monkeypatch, tmp_path_factory):
    """Where runs keep their finished jobs, in place of the user's cache."""
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(jobs, "user_cache_path", lambda name: cache)
    return cache / "unfinished"


@pytest.fixture(autouse=True)
def folds_on_threads(monkeypatch):
    """A slow computer would otherwise send folds to processes, which a test's patches miss."""
    monkeypatch.setattr(testing, "MIN_PROCESS_S", float("inf"))


@pytest.fixture(autouse=True, scope="session")
def few_kernels():
    """Made-up signals need few, and each search of windows would otherwise take seconds more."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows, "N_KERNELS", 40)
        yield


@pytest.fixture(scope="session")
def walks():
    return sensor_table()


@pytest.fixture(scope="session")
def walks_csv(walks, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "walks.csv"
    walks.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def walks_front(walks_csv):
    return nearsense.tune(walks_csv, method="paper")


@pytest.fixture(scope="session")
def walks_run(walks_front, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "walks"
    walks_front.save(folder)
    return folder


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run `nearsense` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["nearsense", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return subprocess.CompletedProcess(arguments, stopped.value.code, *capsys.readouterr())

    return run
