import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from helpers import blobs

from nearsense import Dataset
from nearsense.datasets import named
from nearsense.datasets.downloads import UnavailableError


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "nearsense", "tune", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "--budget" in result.stdout
    assert not re.findall(r"\| +(numpy|numba|scipy|sklearn|polars|plotly)\n", result.stderr)


def test_predict_starts_neither_numba_nor_scipy(walks_run, walks_csv, walks_front):
    arguments = ["-X", "importtime", "-m", "nearsense", "predict", walks_run, walks_csv]
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.stdout.splitlines() == walks_front.recommended.predict(walks_csv).tolist()
    assert not re.findall(r"\| +(numba|scipy|sklearn|plotly)\n", result.stderr)


def test_tune_ends_with_a_command_that_works(command, walks, walks_csv):
    result = command("tune", walks_csv, "-o", "my run", "--method", "paper", "--group", "subject")
    assert result.returncode == 0
    assert "Searching" in result.stderr
    assert "Split by subject" in result.stdout
    assert "Recommended: p" in result.stdout
    predicted = command(*shlex.split(result.stdout.splitlines()[-2])[1:])
    assert np.mean(predicted.stdout.splitlines() == walks.activity) > 0.9
    assert command(*shlex.split(result.stdout.splitlines()[-1])[1:]).returncode == 0


def test_predict_finds_columns_by_name_and_needs_only_those_on(
    command, walks, walks_run, walks_front
):
    point = walks_front.points[1]
    table = walks[list(point.model.inputs)[::-1]].rename(columns=str.upper).assign(note="text")
    table.to_csv("new.csv", index=False, sep=";")
    np.savez("new.npz", X=walks[walks_front.channels])
    expected = "".join(f"{label}\n" for label in point.predict(walks))
    for name in ("new.csv", "new.npz"):
        assert command("predict", walks_run, name, "--point", "p1").stdout == expected


def test_evaluate_scores_readings_as_they_are(command, walks, walks_run, walks_front):
    table = walks.assign(activity=walks.activity.str.upper().replace("RUN", "swim"))
    table.to_csv("log.csv", index=False)
    expected = np.mean(
        (walks_front.recommended.predict(walks) == table.activity.str.lower()).to_numpy()
    )
    shown = command("evaluate", walks_run, "log.csv").stdout
    assert f"accuracy {100 * expected:.1f} %" in shown
    assert "swim (not trained)" in shown


def test_labels_stay_text_in_the_terminal(command, walks):
    walks.replace({"sit": "[bold]sit[/x]", "run": "r\x1b[2Jun"}).to_csv("odd.csv", index=False)
    shown = command("inspect", "odd.csv").stdout
    assert "[bold]sit[/x]" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tune {csv} -o run --label activty", "walks.csv: .*Did you mean 'activity'"),
        ("tune {csv} -o run --label vdd", "walks.csv: column 'vdd' holds one class"),
        ("tune {csv} -o run --budget 1e-9", "Raise the budget"),
        ("tune {csv} -o {csv}", "is a file"),
        ("tune pionner -o run", "Did you mean 'pioneer'"),
        ("predict {run} {csv} --point p99", "no point 'p99'"),
        ("predict {run} digits", "digits: there is no channel"),
        ("predict . {csv}", "not a run folder"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(
    command, walks_csv, walks_run, tmp_path, arguments, message
):
    result = command(*arguments.format(csv=walks_csv, run=walks_run).split())
    assert (result.returncode, result.stdout) == (2, "")
    assert re.match(f"Error: .*{message}", result.stderr.splitlines()[-1])
    assert not list(tmp_path.iterdir())


def test_reproduce_noise_measures_the_sets_within_reach(command, monkeypatch, tmp_path):
    def unavailable():
        raise UnavailableError("Could not download it.")

    X, y = blobs(400, channels=20)
    monkeypatch.setitem(named.LOADERS, "pioneer", lambda: Dataset.from_arrays(X, y))
    monkeypatch.setitem(named.LOADERS, "har", unavailable)
    result = command("reproduce", "noise", "--sets", "pioneer,har", "--trials", "1", "-o", "out")
    assert "95.7 ± 0.2" in result.stdout
    assert "har was not measured" in result.stdout
    measured = json.loads((tmp_path / "out" / "results.json").read_text())["sets"]["pioneer"]
    assert len(measured["channels"]) == 17
    assert measured["mean"][0] > measured["honest"][0][0] > 0.8
    assert "honest protocol" in (tmp_path / "out" / "figure2.html").read_text()
