"""`compress`, `retarget` and folders of images, from Python and the command."""

import json

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from nearsense import CompressiveClassifier, Dataset, Front, InputError, compress, load, retarget
from nearsense.datasets import named

X, Y = load_digits(return_X_y=True)
TRAIN, TEST = Dataset.from_arrays(X[::2], Y[::2]), Dataset.from_arrays(X[1::2], Y[1::2])
PAPER = {"sensing": "rademacher", "head": "lda"}


@pytest.fixture(scope="module")
def front():
    return compress(TRAIN, test=TEST, measurements=[24, 8], approach="r", **PAPER)


def test_each_point_is_the_estimators_integer_model(front):
    assert [(point.measurements, point.power) for point in front.points] == [
        (8, 1 / 8),
        (24, 3 / 8),
    ]
    for point in front.points:
        twin = CompressiveClassifier(point.measurements, approach="r", random_state=0, **PAPER)
        assert (
            point.predict(X).tolist() == twin.fit(TRAIN.X, TRAIN.y).to_model().predict(X).tolist()
        )
        assert point.test_accuracy == pytest.approx(point.evaluate(TEST).accuracy, abs=0.003)
        assert (point.coefficients, point.coefficient_bits) == (10 * point.measurements, 8)


def test_bits_and_energy_are_part_of_the_front(tmp_path):
    (imager := tmp_path / "imager.toml").write_text(
        "[compressive]\nenergy_per_frame_nj = 5\nenergy_per_measurement_nj = 2\n"
        "energy_per_addition_pj = 10\nadc_energy_per_step_fj = 1000\nframe_rate_hz = 4"
    )
    options = {"measurements": 16, "bits": [1, 8], "coefficient_bits": [2, 8], "hardware": imager}
    front = compress(TRAIN, sensing="sparse", head="lda", **options)
    assert [(p.bits, p.coefficient_bits) for p in front.points] == [(1, 2), (1, 8), (8, 2), (8, 8)]
    energy_nj = 5 + 16 * (2 + 0.256) + 3 * 64 * 0.01
    last = front.points[-1]
    assert (last.energy_nj, last.power) == pytest.approx((energy_nj, 4 * energy_nj / 1000))
    assert front.power_unit == "uW"
    assert last.test_accuracy > max(point.test_accuracy for point in front.points[:2]) + 0.1
    assert last.data_bytes - front.points[2].data_bytes == 160 * 6 / 8


@pytest.mark.parametrize("fault", [{"snr_db": 0}, {"flip_rate": 0.1}])
def test_noise_and_flips_cost_accuracy_alike_for_any_jobs(front, fault):
    one, two = (
        compress(TRAIN, test=TEST, measurements=24, jobs=jobs, **PAPER, **fault) for jobs in (1, 2)
    )
    assert one.model_dump() == two.model_dump()
    assert 0.3 < one.points[0].test_accuracy < front.points[1].test_accuracy - 0.05


def test_a_budget_picks_among_the_points():
    front = compress(TRAIN, budgets=0.3, **PAPER)
    assert [point.measurements for point in front.points] == [16]


def test_a_saved_run_is_retargeted_without_its_rows(front, command, tmp_path):
    front.save(tmp_path / "run")
    matrix = np.random.default_rng(0).normal(size=(24, 64))
    np.savetxt("matrix.csv", matrix, delimiter=",")
    assert (
        "p0, untested" in command("retarget", "run", "-o", "new", "--sensing", "matrix.csv").stdout
    )
    assert (
        json.loads((tmp_path / "new/front.json").read_text())["points"][0]["test_accuracy"] is None
    )
    direct = CompressiveClassifier(sensing=matrix, head="lda").fit(TRAIN.X, TRAIN.y)
    moved = Front.load(tmp_path / "new")
    assert np.mean(moved.recommended.predict(X @ matrix.T) == direct.predict(X)) > 0.99
    again = retarget(moved, "cellular", seed=3, test=TEST).recommended
    assert again.test_accuracy == pytest.approx(front.points[1].test_accuracy, abs=0.04)


def test_predict_takes_signals_or_measurements(front, command, tmp_path):
    front.save(tmp_path / "run")
    measurements = X[:50] @ front.recommended.model.projection.matrix.T
    np.savez("signals.npz", X=X[:50])
    np.savez("measured.npz", X=measurements)
    header = ",".join(["time", *(f"y{index}" for index in range(24))])
    np.savetxt(
        "measured.csv", np.c_[np.arange(50), measurements], "%d", ",", header=header, comments=""
    )
    outputs = {
        command("predict", "run", name).stdout
        for name in ("signals.npz", "measured.npz", "measured.csv")
    }
    outputs.add(command("predict", "run", "measured.csv", "--measured").stdout)
    assert outputs == {"".join(f"{label}\n" for label in front.recommended.predict(X[:50]))}
    assert "Give the point's 24" in command("predict", "run", "signals.npz", "--measured").stderr


@pytest.fixture
def pictures(tmp_path):
    for index in np.flatnonzero(Y < 3)[:90]:
        folder = tmp_path / "pictures" / ["zéro", "one", "two"][Y[index]]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * X[index]).astype(np.uint8).reshape(8, 8)).save(
            folder / f"{index}.png"
        )
    (folder / "Thumbs.db").write_text("")
    (folder / "._2.png").write_text("")
    return tmp_path / "pictures"


def test_a_folder_of_images_from_start_to_finish(command, pictures):
    result = command(
        "compress",
        pictures,
        "-o",
        "run",
        "--measurements",
        "4,16",
        "--sensing",
        "lfsr",
        "--head",
        "svm",
    )
    assert "cross-validated" in result.stdout
    assert command("predict", "run", pictures / "zéro").stdout.splitlines() == ["zéro"] * 31
    Image.open(pictures / "two/2.png").resize((32, 32), Image.Resampling.NEAREST).convert(
        "RGB"
    ).save("big.bmp")
    assert command("predict", "run", "big.bmp", "--point", "p1").stdout == "two\n"


def test_images_of_mixed_colour_size_or_health(pictures):
    clean, odd = load(pictures), pictures / "two/2.png"
    np.testing.assert_array_equal(clean.X[0], 15 * X[1])
    Image.open(odd).convert("RGB").save(odd)
    np.testing.assert_array_equal(load(pictures).X, clean.X)
    Image.open(odd).resize((16, 24), Image.Resampling.NEAREST).save(odd)
    with pytest.raises(InputError, match=r"2\.png: is 16x24, but .* is 8x8.*`resize="):
        load(pictures)
    np.testing.assert_array_equal(load(pictures, resize="8x8").X, clean.X)
    odd.write_bytes(odd.read_bytes()[:60])
    with pytest.raises(InputError, match=r"2\.png: cannot be read"):
        load(pictures, resize=(8, 8))


def test_colour_is_kept_when_every_image_has_it(tmp_path):
    for colour in ("red", "blue"):
        (tmp_path / colour).mkdir()
        Image.new("RGB", (2, 1), colour).save(tmp_path / colour / "a.png")
    assert load(tmp_path).X.tolist() == [[0, 0, 255] * 2, [255, 0, 0] * 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--head svm --approach c", "no integer model"),
        ("--measurements 8,x", "whole numbers"),
        ("--measurements 0", "Ask for 1 to"),
        ("--bits 17", "1 to 16"),
        ("--hardware generic", "no [compressive] table"),
        ("--sensing absent.npy", "absent.npy"),
        ("--budget 0.001", "Raise the budget"),
    ],
)
def test_bad_options_get_one_message(command, options, message):
    result = command("compress", "digits", "-o", "run", *options.split())
    assert result.returncode == 2
    assert message in result.stderr.splitlines()[-1]


def test_reproduce_compressive_measures_and_judges(command, monkeypatch, tmp_path):
    monkeypatch.setitem(named.LOADERS, "faces", lambda: TRAIN)
    shown = command(
        "reproduce", "compressive", "--sets", "faces", "--draws", "2", "-o", "out"
    ).stdout
    verdicts = {
        line.split("faces")[0].strip(): line.split("faces")[-1].split()[:1]
        for line in shown.splitlines()
    }
    assert verdicts["A beats B and C"] == ["yes"]
    assert verdicts["10 % loses nothing (within 1 point)"] == ["no"]  # 6 measurements of 64 pixels
    errors = json.loads((tmp_path / "out/results.json").read_text())["errors_percent"]["faces"]
    known, unknown = (
        np.mean(errors[f"{way} flips"]["LDA R"], axis=0) for way in ("known", "unknown")
    )
    assert known[-1] < 55 < 80 < unknown[-1]


def test_a_channel_that_dwarfs_the_rest_is_named_and_the_figure_stays_true(caplog):
    wide = np.c_[X / 7, np.random.default_rng(0).normal(0, 1e5, len(X))]
    train, test = (Dataset.from_arrays(wide[start::2], Y[start::2]) for start in (0, 1))
    point = compress(train, test=test, measurements=24, **PAPER).recommended
    assert "'x64' spans thousands of times more" in caplog.text
    assert point.test_accuracy == pytest.approx(point.evaluate(test).accuracy, abs=0.05)


def test_wide_coefficients_narrow_the_layers():
    point = compress(
        TRAIN, test=TEST, measurements=4, coefficient_bits=16, max_flash=8000
    ).recommended
    assert (point.classifier, point.data_bytes <= 8000, point.coefficient_bits > 8) == (
        "mlp",
        True,
        True,
    )


def test_a_matrix_file_is_matched_by_name_and_loses_no_row(tmp_path):
    matrix, path = np.random.default_rng(0).integers(-1, 2, (3, 64)), tmp_path / "m.csv"
    np.savetxt(path, matrix[:, ::-1], "%d", ",", header=",".join(TRAIN.channels[::-1]), comments="")
    point = compress(TRAIN, test=TEST, sensing=path, head="lda").recommended
    np.testing.assert_array_equal(point.model.projection.matrix, matrix)
    path.write_text("#DIV/0!" + path.read_text().split("\n", 1)[1].lstrip("-01"))
    with pytest.raises(InputError, match="DIV"):
        compress(TRAIN, test=TEST, sensing=path, head="lda")


def test_retargeting_by_default_gives_another_matrix(front):
    old, new = (each.recommended.model.projection.matrix for each in (front, retarget(front)))
    assert 0.4 < np.mean(old == new) < 0.6
