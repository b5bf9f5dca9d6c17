"""Saving a run whole or not at all, and opening damaged ones and those of earlier releases."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import motion, sensor_table

from nearsense import Front, InputError, retarget, tune, verify, write_report
from nearsense.cli.front_view import show_front
from nearsense.report.page import summary_html

FORMAT_1 = Path(__file__).with_name("format_1")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def other_front(walks_csv):
    return tune(walks_csv, method="paper", budgets=0.01, hardware="esann2018")


def test_a_saved_front_opens_whole(walks_front, walks_run):
    opened = Front.load(walks_run)
    assert [point.model for point in opened.points] == [point.model for point in walks_front.points]
    fields = json.loads((walks_run / "front.json").read_text())
    assert (fields["format"], fields["power_unit"]) == (2, "relative")
    assert fields["points"][0]["test_accuracy"] == walks_front.points[0].test_accuracy


def test_a_new_run_replaces_the_old_and_keeps_the_users_files(walks_run, other_front, tmp_path):
    run = shutil.copytree(walks_run, tmp_path / "run")
    (run / "models" / "notes.txt").write_text("mine")
    earlier = Front.load(run)
    other_front.save(run)
    assert len(Front.load(run).points) == 1
    assert len(list((run / "models").iterdir())) == 2
    assert (run / "models" / "notes.txt").read_text() == "mine"
    assert earlier.points[0].model == Front.load(walks_run).points[0].model


@pytest.mark.parametrize("name", ["thesis.tex", "front.json", "models/resnet.json"])
def test_a_folder_that_is_not_ours_is_left_alone(other_front, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"format": 1}')
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="not a nearsense run"):
        other_front.save(tmp_path)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("survives", range(3))
def test_an_interrupted_save_changes_nothing(
    walks_run, other_front, tmp_path, monkeypatch, survives
):
    run = shutil.copytree(walks_run, tmp_path / "run")
    before, replace = files_in(run), Path.replace
    for folder in (run, tmp_path / "new"):
        left = count(survives, -1)

        def interrupted(self, target, left=left):
            if not next(left):
                raise KeyboardInterrupt
            return replace(self, target)

        monkeypatch.setattr(Path, "replace", interrupted)
        with pytest.raises(KeyboardInterrupt):
            other_front.save(folder)
    assert before == files_in(run)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "Upgrade"),
        ("models/", "../", "damaged"),
        ("{", "", "damaged"),
    ],
)
def test_a_damaged_or_newer_run_is_refused(walks_run, tmp_path, old, new, message):
    index = shutil.copytree(walks_run, tmp_path / "run") / "front.json"
    index.write_text(index.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        Front.load(index.parent)


@pytest.mark.parametrize("n_files_written", range(5))
def test_a_full_disk_leaves_the_earlier_run_with_its_report(
    walks_run, other_front, tmp_path, monkeypatch, n_files_written
):
    """The files are a model, the index and the report, and copies of the last two to go back to."""
    run = shutil.copytree(walks_run, tmp_path / "run")
    before, fsync, written = files_in(run), os.fsync, []

    def filling(descriptor):
        written.append(descriptor)
        if len(written) > n_files_written:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    with pytest.raises(OSError, match="No space"):
        other_front.save(run)
    assert files_in(run) == before


def test_runs_into_one_folder_take_turns_and_a_reader_sees_one_whole(
    walks_front, other_front, tmp_path
):
    run = tmp_path / "run"

    def save_and_load(front):
        front.save(run)
        return len([point.model for point in Front.load(run).points])

    with ThreadPoolExecutor(4) as pool:
        counts = set(pool.map(save_and_load, [walks_front, other_front] * 8))
    assert counts <= {1, len(walks_front.points)}
    last = Front.load(run)
    names = {path.relative_to(run).as_posix() for path in files_in(run)}
    assert names == {"front.json", "report.html", *(point.model_file for point in last.points)}
    assert (run / "report.html").read_text().count('<tr data-run="run"') == len(
        last.points_and_policies
    )


@pytest.mark.parametrize("content", ["", "{", "[]", "\0" * 99, "[" * 10**5])
def test_a_damaged_run_gets_a_message_and_can_be_tuned_over(walks_run, walks_csv, command, content):
    shutil.copytree(walks_run, "run")
    Path("run/front.json").write_text(content)
    assert "front.json: is damaged" in command("predict", "run", walks_csv).stderr
    assert command("tune", walks_csv, "-o", "run", "--method", "paper").returncode == 0
    assert command("predict", "run", walks_csv).returncode == 0


def places_in(value, path=()):
    """The path of every key, and of the first entry of every list."""
    children = value if isinstance(value, dict) else range(bool(value) and isinstance(value, list))
    for key in children:
        yield (*path, key)
        yield from places_in(value[key], (*path, key))


@pytest.mark.parametrize("name", ["part", "policy"])
def test_no_damage_to_the_index_gives_a_traceback(name, tmp_path, monkeypatch):
    monkeypatch.setattr("nearsense.api.reporting.write_whole", lambda path, content: None)
    Front.load(FORMAT_1 / name).save(tmp_path)
    fields = json.loads((tmp_path / "front.json").read_text())
    n_refused = 0
    for *parents, key in places_in(fields):
        for value in (None, "x", -1, 0, 1e300, [], {}, "deleted"):
            parent = damaged = deepcopy(fields)
            for step in parents:
                parent = parent[step]
            parent[key] = value
            if value == "deleted":
                del parent[key]
            (tmp_path / "front.json").write_text(json.dumps(damaged))
            n_refused += 1
            with suppress(InputError):
                front = Front.load(tmp_path)
                n_refused -= 1
                summary_html(front)
                show_front(front, tmp_path, "data")
                if value in (None, 0, []):
                    write_report(tmp_path)
    assert n_refused > 300


def data_of(name):
    """What the runs of format 1 were made from."""
    if name == "policy":
        return np.random.default_rng(0).uniform(-1, 1, (4000, 1))[:300]
    return motion(subjects=3, seconds=40) if name in ("part", "smoothed") else sensor_table()


@pytest.mark.parametrize("name", ["ladder", "tan", "policy", "part", "smoothed", "compress"])
def test_runs_of_format_1_open_predict_export_and_report(name, tmp_path):
    run = shutil.copytree(FORMAT_1 / name, tmp_path / "run")
    stored = json.loads((run / "front.json").read_text())
    predicted = json.loads((FORMAT_1 / "predictions.json").read_text())[name]
    front = Front.load(run)
    entries = [*stored["points"], *stored["policies"]]
    for entry, point in zip(entries, front.points_and_policies, strict=True):
        opened = json.loads(point.model_dump_json(exclude_none=True))
        assert entry.items() <= opened.items()
        labels = "".join(str(front.classes.index(str(x))) for x in point.predict(data_of(name)))
        if (name, point.id) == ("part", "p0"):
            # Three samples at 1.6 Hz take 1.875 s, so this device decides more often than 2 s.
            assert len(labels) == 3 * int(120 / 1.875)
        else:
            assert labels == predicted[point.id]
    assert verify(point.export(tmp_path / "firmware")).mismatches == 0
    report = write_report(run).read_text()
    header = (tmp_path / "firmware/src/model.h").read_text()
    is_shuffled = name in ("part", "smoothed")
    assert ("shuffled windows" in report) == ("shuffled" in header) == is_shuffled
    front.save(tmp_path / "again")
    again = Front.load(tmp_path / "again")
    # Models are named by their content, which now has the newest format's number.
    renamed = {"points": {"__all__": {"model_file"}}}
    assert again.model_dump(exclude=renamed) == front.model_dump(exclude=renamed)
    assert [each.model for each in again.points] == [each.model for each in front.points]


def test_a_run_of_format_1_is_retargeted():
    moved = retarget(Front.load(FORMAT_1 / "compress"), np.eye(5), test=sensor_table(seed=1))
    assert moved.recommended.test_accuracy > 0.9
