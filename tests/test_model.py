"""Each integer stage against a twin in plain Python integers, and the model's JSON."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import blobs
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import FAMILIES, random_model

from nearsense import InputError, NoisyBayesClassifier
from nearsense.codegen.vectors import input_rows, scores_of
from nearsense.kernels import uncompiled
from nearsense.model.dense import Dense
from nearsense.model.device import Conditions, Device, as_one_stream, run_device, sampled_signals
from nearsense.model.model import IntegerModel
from nearsense.model.scale import InputScale, channel_ranges
from nearsense.model.tables import Bins, TableSum

seeds = st.integers(0, 10**6)


@given(seed=seeds, bits=st.integers(1, 8))
def test_bins_cut_the_range_evenly_and_saturate(seed, bits):
    rng = np.random.default_rng(seed)
    low, high = np.sort(
        rng.choice([-32768, 32767, *rng.integers(-3000, 3000, 4)], 2, replace=False)
    )
    stage = Bins.spanning(np.array([low]), np.array([high]), np.array([bits]))
    values = np.array([[-32768, low, high, 32767, *rng.integers(low, high + 1, 50)]], np.int32)
    bins = stage.apply(values)[0]
    assert bins[:4].tolist() == [0, 0, 2**bits - 1, 2**bits - 1]
    ideal = (values[0, 4:] - low) / (high - low) * 2**bits
    assert np.all((bins[4:] <= ideal) & (bins[4:] > ideal - 1.01))


@given(seed=seeds, inputs=st.sampled_from([1, 7, 600]), classes=st.integers(1, 9))
def test_table_sums_equal_plain_sums(seed, inputs, classes):
    rng = np.random.default_rng(seed)
    tables = rng.choice([0, 254, 255, 255], (inputs, 4, classes))
    bias, bins = (
        rng.integers(-9999, 9999, classes),
        rng.integers(4, size=(inputs, 9), dtype=np.int32),
    )
    expected = bias + sum(table[read] for table, read in zip(tables, bins, strict=True))
    np.testing.assert_array_equal(TableSum(tables=tables, bias=bias).apply(bins), expected.T)


def sum_product_twin(stage, bins, label):
    """The arithmetic of docs/formats.md."""
    exponent = 0

    def normalised(cells):
        nonlocal exponent
        shift = max(cells.values()).bit_length() - 15
        exponent += shift
        return {b: max(v >> shift if shift > 0 else v << -shift, 1) for b, v in cells.items()}

    beliefs = [
        dict.fromkeys(range(stage.chances.shape[2]), 32767)
        if source < 0
        else {b: int(v) for b, v in enumerate(stage.evidence[source, bins[source]]) if v}
        for source in stage.sources
    ]
    beliefs.append({0: int(stage.priors[label])})
    for node, parent in reversed(list(enumerate(stage.parents))):
        chances = stage.chances[node, label].tolist()
        message = {
            p: sum(chances[b][p] * v for b, v in beliefs[node].items()) for p in beliefs[parent]
        }
        assert max(message.values()) < 2**32
        message = normalised(message)
        beliefs[parent] = normalised({p: v * message[p] for p, v in beliefs[parent].items()})
    return exponent * 1024 + (beliefs[-1][0] >> 4)


@given(
    seed=seeds, levels=st.lists(st.sampled_from([0.004, 0.06, 0.3, None]), min_size=5, max_size=5)
)
def test_sum_product_equals_its_twin(seed, levels):
    X, y = blobs(200, channels=6, seed=seed)
    model = NoisyBayesClassifier([0.03, *levels], network="tan", adc_bits=4).fit(X, y).to_model()
    stage = model.stages[-1]
    bins = np.random.default_rng(seed).integers(16, size=(len(model.inputs), 4), dtype=np.int32)
    expected = [[sum_product_twin(stage, row, label) for row in bins.T] for label in range(3)]
    np.testing.assert_array_equal(stage.apply(bins), expected)


def scale_of(*columns):
    X = np.array(columns, float).T
    return InputScale.fit(X, *channel_ranges(X))


def test_whole_numbers_pass_as_they_are_and_extremes_saturate():
    readings = np.array([[-7, 2.5, 3.5, 1e300, -np.inf, np.nan]])
    scaled = scale_of([-32768, 5, 32767]).apply(readings)
    assert scaled.tolist() == [[-7, 2, 4, 32767, -32768, 5]]


@given(centre=st.floats(-1e9, 1e9), width=st.floats(1e-3, 1e9))
def test_other_channels_keep_4096_steps(centre, width):
    column = [centre, centre + 0.3141 * width, centre + width]
    low, _, high = scale_of(column).apply(np.array([column]))[0]
    assert high - low >= 4095


@pytest.fixture(scope="module", params=["naive", "tan"])
def model(request):
    X, y = blobs()
    return NoisyBayesClassifier(network=request.param).fit(X, y).to_model()


def reopened(fields):
    return IntegerModel.parse(Path("model.json"), json.dumps(fields).encode())


def test_json_keeps_the_model_whole(model):
    copy = reopened(model.model_dump())
    assert copy == model
    np.testing.assert_array_equal(copy.predict(blobs(seed=1)[0]), model.predict(blobs(seed=1)[0]))


def test_a_model_cannot_be_changed(model):
    with pytest.raises(ValueError, match="read-only"):
        model.stages[0].low[0] = 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda fields: fields.update(format=3), "Upgrade nearsense"),
        (lambda fields: fields.update(classes=["a"]), "damaged"),
        (lambda fields: fields.update(stages=fields["stages"][1:]), "outside its table"),
        (lambda fields: fields["stages"][0].update(shift=20), "outside its table"),
        (lambda fields: fields["stages"][0]["low"].update(base64="AAAA"), "damaged"),
        (lambda fields: fields["scale"].pop("step"), "scale.step"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model, damage, message):
    fields = model.model_dump()
    damage(fields)
    with pytest.raises(InputError, match=message):
        reopened(fields)


@pytest.mark.parametrize("labels", [["b", "a", "10"], [7, -1, 3], [True, False, False]])
def test_labels_come_back_with_their_type(labels):
    X, y = blobs(spread=9)
    y = np.array(labels)[y]
    model = reopened(NoisyBayesClassifier().fit(X, y).to_model().model_dump())
    assert model.predict(X).tolist() == y.tolist()


@given(seed=seeds, reach=st.sampled_from([3, 2**11, 2**15]), ceiling=st.sampled_from([None, 2047]))
def test_dense_layers_equal_integer_arithmetic(seed, reach, ceiling):
    rng = np.random.default_rng(seed)
    weights, bias = rng.integers(-127, 128, (5, 300)), rng.integers(-(10**6), 10**6, 5)
    values = rng.integers(-reach, reach, (300, 7), dtype=np.int32)
    stage = Dense(weights=weights, bias=bias, shift=9 if ceiling else 0, ceiling=ceiling)
    expected = weights @ values + bias[:, None]
    expected = np.clip(expected >> 9, 0, ceiling) if ceiling else expected
    np.testing.assert_array_equal(stage.apply(values), expected)
    low, high = stage.bounds((np.full(300, -reach), np.full(300, reach)))
    assert np.all((low <= expected.min(axis=1)) & (expected.max(axis=1) <= high))


def test_a_layer_that_could_overflow_is_refused():
    stage = Dense(weights=np.full((1, 600), 127), bias=np.zeros(1))
    with pytest.raises(ValueError, match="overflows"):
        stage.bounds((np.zeros(600), np.full(600, 2**15)))


def test_bins_span_all_of_int32():
    stage = Bins.spanning(np.array([-(2**31)]), np.array([2**31 - 1]), np.array([4]))
    values = np.array([[-(2**31), -(2**27), 2**27, 2**31 - 1]], np.int32)
    assert stage.apply(values).tolist() == [[0, 7, 8, 15]]


@pytest.mark.parametrize("family", FAMILIES)
@given(seed=st.integers(0, 10**6))
@settings(max_examples=12)
def test_numpy_runs_the_row_kernels_as_numba_does(family, seed):
    model = random_model(family, seed)
    rows, rng = input_rows(model, 30), np.random.default_rng(seed)
    offset, step = rng.normal(0, 100, (2, len(model.inputs)))
    scale = InputScale(offset=offset, step=np.abs(step), missing=np.rint(offset))
    readings = offset + np.abs(step) * (rows.reshape(-1, len(offset)) + 0.5)
    readings[1::7], readings[2::11, 0], readings[3, -1] = np.nan, 1e30, -1e308
    is_filtered = tuple(rng.random(len(offset)) < 0.5)
    framing = model.framing and model.framing.model_copy(
        update={"is_filtered": is_filtered, "recorded_hz": 1.7 * model.framing.rate_hz}
    )
    model = IntegerModel.assemble(
        model.inputs, np.arange(len(offset)), model.labels, scale, model.stages, framing
    )
    if framing:
        # Resampling sums in another order when compiled, which may round a tie the other way.
        readings = np.tile(readings.clip(-1e9, 1e9) + 0.1 * scale.step, (2, 1))
    device = Device.as_recorded(model, model.inputs)
    conditions = Conditions(with_margins=True)

    def results():
        data = as_one_stream(readings, model.framing)
        sampled = sampled_signals(device.sensor.sampling, data, conditions).read(slice(0, 99))
        decisions = run_device(device, data, conditions)
        inputs = model.row_scale.apply(sampled)
        return scores_of(model, rows), inputs, decisions.labels, decisions.margins

    compiled = results()
    with uncompiled():
        for ours, expected in zip(results(), compiled, strict=True):
            np.testing.assert_array_equal(ours, expected)
