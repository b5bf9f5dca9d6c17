"""Each command beside the script of `baselines.py` that does its job, start-up included."""

import json
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import joblib
from sets import made_up_recording, unseen_tables, write_table
from sklearn.neural_network import MLPClassifier
from timing import best_of, compare

from nearsense import Front

BASELINES = Path(__file__).with_name("baselines.py").resolve()


def timed(*command):
    def run():
        return subprocess.run([sys.executable, *command], check=True, capture_output=True).stdout

    first = best_of(run, 1)
    return first if first[0] > 8 else min(first, best_of(run, 4))


def race(command, size, peer, script):
    """Those that train also give the best test accuracy on each side."""
    name, *_ = words = command.split()
    ours_s = timed("-m", "nearsense", *words)[0]
    peer_s, printed = timed(BASELINES, *script.split())
    note = ""
    if name in ("tune", "compress"):
        points = json.loads(Path(words[3], "front.json").read_bytes())["points"]
        note = f"{100 * points[-1]['test_accuracy']:.1f} / {100 * float(printed):.1f} %"
    compare(" ".join([f"`{name}", *words[4:]]) + "`", size, ours_s, peer, peer_s, note)


def save_peer(data):
    """An MLP of the same size as the recommended point, on the same channels."""
    model = Front.load("run").recommended.model
    widths = [len(stage.bias) for stage in model.stages[2:-1]]
    mlp = MLPClassifier(widths, max_iter=1)
    mlp.fit(data.select(model.inputs).X.astype("float32"), data.class_index)
    joblib.dump((mlp, list(model.inputs)), "peer")


def on_table(size, data):
    write_table(data, "data.csv")
    race("inspect data.csv", size, "Polars", "inspect data.csv")
    race("inspect data.csv", size, "pandas", "inspect_with_pandas data.csv")
    race("tune data.csv -o run", size, "an MLP a power", "tune data.csv")
    race("compress data.csv -o other", size, "an MLP an M", "compress data.csv mlp")
    svm = "compress data.csv -o other --sensing gaussian --head svm"
    race(svm, size, "LinearSVC", "compress data.csv svm")
    once = ("compress", "data.csv", "-o", "once", "--approach", "r", "--measurements", "16")
    timed("-m", "nearsense", *once)
    race("retarget once -o other", size, "LDA, trained again", "retarget data.csv 16")
    save_peer(data)
    race("predict run data.csv", size, "scikit-learn", "predict peer data.csv")
    race("evaluate run data.csv", size, "scikit-learn", "evaluate peer data.csv")
    race("export run -o firmware", size, "emlearn", "export peer")
    race("verify firmware", size, "emlearn, on the host", "verify peer")
    race("report run", size, "Plotly", "report run/front.json")


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size, data in unseen_tables().items():
            on_table(size, data)
        for size, subjects, rows in (("20 minutes", 5, 60_000), ("5 hours", 30, 900_000)):
            made_up_recording(rows, subjects, 50, acc="mg").drop("time[s]").write_csv("logs.csv")
            command = "tune logs.csv -o run --hardware lis2dw12 --rate 50 --window 2"
            race(command, size, "a forest a rate", "tune_windows logs.csv 100")
