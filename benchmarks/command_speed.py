"""Each command beside the script of `baselines.py` that does its job, start-up included.

A time is the best of five runs, or of one if that takes over 8 s. Where both sides train, the note
has the test accuracy of the model that each found best on validation rows. On recordings ours is
that of simulated chips and the peer's that of the clean signal. Commands that use a run take its
recommended point, and their peers an MLP with the same inputs and layers.
"""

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
MAX_REPEATED_S = 8
N_RUNS = 5
RATE_HZ = 50
WINDOW_S = 2
# The subjects and the rows.
RECORDINGS = {"20 minutes": (5, 60_000), "5 hours": (30, 900_000)}


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout


def timed(*arguments):
    """Return the seconds that Python takes with these arguments, and what it prints."""
    first_s, printed = best_of(lambda: run_python(*arguments), 1)
    if first_s > MAX_REPEATED_S:
        return first_s, printed
    later_s, _ = best_of(lambda: run_python(*arguments), N_RUNS - 1)
    return min(first_s, later_s), printed


def race(command, size, peer, script):
    """Print the row of a command of the form `NAME INPUT -o FOLDER OPTION ...`."""
    words = command.split()
    name = words[0]
    options = words[4:]
    ours_s, _ = timed("-m", "nearsense", *words)
    peer_s, printed = timed(BASELINES, *script.split())
    note = ""
    if name in ("tune", "compress"):
        best = Front.load(words[3]).best()
        note = f"{100 * best.test_accuracy:.1f} / {100 * float(printed):.1f} %"
    compare(f"`{' '.join([name, *options])}`", size, ours_s, peer, peer_s, note)


def hidden_widths(model):
    return [len(stage.bias) for stage in model.stages[:-1] if stage.kind == "dense"]


def save_peer(data):
    """Save an MLP of the recommended point's size. It is only timed, so one epoch will do."""
    model = Front.load("run").recommended.model
    mlp = MLPClassifier(hidden_widths(model), max_iter=1)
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
    to_retarget = "compress data.csv -o once --approach r --measurements 16"
    run_python("-m", "nearsense", *to_retarget.split())
    race("retarget once -o other", size, "LDA, trained again", "retarget data.csv 16")
    save_peer(data)
    race("predict run data.csv", size, "scikit-learn", "predict peer data.csv")
    race("evaluate run data.csv", size, "scikit-learn", "evaluate peer data.csv")
    race("export run -o firmware", size, "emlearn", "export peer")
    race("verify firmware", size, "emlearn, on the host", "verify peer")
    race("report run", size, "Plotly", "report run/front.json")


def on_recording(size, n_subjects, n_rows):
    made_up_recording(n_rows, n_subjects, RATE_HZ, acc="mg").drop("time[s]").write_csv("logs.csv")
    command = f"tune logs.csv -o run --hardware lis2dw12 --rate {RATE_HZ} --window {WINDOW_S}"
    race(command, size, "a forest a rate", f"tune_windows logs.csv {RATE_HZ * WINDOW_S}")


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size, data in unseen_tables().items():
            on_table(size, data)
        for size, (n_subjects, n_rows) in RECORDINGS.items():
            on_recording(size, n_subjects, n_rows)
