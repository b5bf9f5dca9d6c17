"""Fit the prices in `codegen/loop_costs.json` to what a replay counts, after a template changes.

Run with `uv run --group bench benchmarks/calibrate_loop.py`. It makes devices of every part, in
random modes, with one model or two, and replays made-up motion through each on every core. The
loops over a window are measured one by one. The other prices are fitted, and their errors printed,
as in `calibrate_costs.py`.
"""

import json
import tempfile
from collections import Counter

import numpy as np
import polars as pl
from calibrate_costs import fit_prices
from joblib import Parallel, delayed

from nearsense import NoiseTunedClassifier, NoisyBayesClassifier, export, load, parts
from nearsense.codegen import loop_cost
from nearsense.codegen.cost import estimate
from nearsense.codegen.device_file import DeviceFile, TrainingLayout
from nearsense.codegen.facts import Facts
from nearsense.data.framing import Framing, Windowing
from nearsense.data.read_options import ReadOptions
from nearsense.hardware.binding import bind
from nearsense.hardware.board import Board
from nearsense.hardware.bus import Bus
from nearsense.hardware.chips import ChipConfig
from nearsense.hardware.device import ChipsConfig
from nearsense.hardware.loop import stops_early
from nearsense.hardware.loop_current import window_steps
from nearsense.learners.features import FeatureSet
from nearsense.model.decisions import margins
from nearsense.model.device import Conditions, sampled_signals
from nearsense.model.features import SUMMARY_KINDS as FEATURE_KINDS
from nearsense.model.features import Feature, Features
from nearsense.model.model import IntegerModel
from nearsense.model.scale import InputScale
from nearsense.model.switch import Switch
from nearsense.verification.emulator import Core
from nearsense.verification.firmware import Firmware
from nearsense.verification.loop_replay import play
from nearsense.verification.loop_verifier import build_loop
from nearsense.verification.toolchain import CPUS
from nearsense.verification.twin import compare

N_DEVICES = 240
COUNTED = ("cycles", "instructions")
GOOD_ERROR = 0.05
TRAINING_WINDOWS = 200
REPLAYED_WINDOWS = 12
MAX_RATE_HZ = 400
SENSORS = [name for name, file in parts().items() if file.sensor and name != "iis3dwb"]
# Each kind of device, as often as it is drawn.
KINDS = ("fixed", "fixed", "overlapping", "overlapping", "switching", "stopping early")


def made_up_motion(rng, n_sites, has_gyroscope, windows, n_classes):
    """Return gravity and a wave on each axis, from barely there to strong in turn."""
    rows_per_window = round(windows.rate_hz * max(windows.hop_s, windows.window_s))
    n_rows = rows_per_window * TRAINING_WINDOWS
    quantities = {"acc": ("mg", 1), "gyro": ("dps", 0.2)} if has_gyroscope else {"acc": ("mg", 1)}
    strength = np.repeat(10 ** rng.uniform(0.5, 2.8, TRAINING_WINDOWS), rows_per_window)
    columns = {}
    for site in range(n_sites):
        for quantity, (unit, size) in quantities.items():
            for axis in "xyz":
                wave = np.sin(rng.uniform(0.2, 1.5) * np.arange(n_rows)) + rng.normal(
                    0, 0.3, n_rows
                )
                gravity = rng.choice([-577, 577]) * (quantity == "acc")
                columns[f"site{site}_{quantity}_{axis}[{unit}]"] = gravity + size * strength * wave
    labels = np.repeat(np.arange(TRAINING_WINDOWS) % n_classes, rows_per_window)
    return pl.DataFrame(columns | {"label": labels})


def random_model(rng, config, dataset):
    """Return a model of some random features, and the margins that it has on the data."""
    framing = config.framing
    step = config.adc.span / 2.0**config.adc.bits
    scale = InputScale(offset=np.zeros_like(step), step=step, missing=np.zeros_like(step))
    offered = FeatureSet.of(dataset.channels, config.adc.channels, scale, framing).stage
    chosen = rng.permutation(len(offered.features))[: rng.choice([2, 4, 8, 16, 30, 60])]
    features = offered.take(np.sort(chosen))
    signals = sampled_signals(config.sampling, dataset.recordings, Conditions())
    counts = scale.repeated(framing.samples).apply(signals.read(slice(None)))
    X = features.apply(counts).T
    classifier = NoiseTunedClassifier(
        1,
        head=rng.choice(["mlp", "tables", "trees"]),
        max_flash=rng.choice([2500, 4500, 14_000]),
        random_state=0,
    )
    head = classifier.fit(X, np.arange(len(X)) % len(dataset.classes)).to_model()
    features = features.take(np.array([head.channels.index(name) for name in head.inputs]))
    model = IntegerModel.assemble(
        channels=dataset.channels,
        on=config.adc.channels,
        classes=dataset.classes,
        scale=scale,
        stages=[features, *head.stages],
        framing=framing,
    )
    return model, margins(model.scores(counts))


def random_device(seed):
    """Return a model or a switch, its setups, and data to replay."""
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    name = rng.choice([*SENSORS, "lis2dw12", "lis2dw12"])
    part = parts()[name].sensor
    mode = part.modes[rng.integers(len(part.modes))]
    rate_hz = rng.choice([rate for rate in mode.rates_hz if rate <= MAX_RATE_HZ]).item()
    samples = int(rng.choice([3, 6, 12, 25, 50, 100, 200]))
    window_s = samples / rate_hz
    overlapping_hops = max(samples // rng.choice([2, 5, 20]), 1) / samples
    hops = {"fixed": rng.choice([1, 3]), "overlapping": overlapping_hops}.get(kind, 3)
    hop_s = hops * window_s + (hops > 1) * (0.02 + 12 / rate_hz)
    smoothing = int(rng.choice([1, 1, 3])) if kind in ("fixed", "overlapping") else 1
    windows = Windowing(rate_hz=rate_hz, window_s=window_s, hop_s=hop_s, smoothing=smoothing)
    n_classes = rng.choice([2, 3, 4, 6, 7, 12, 14, 19])
    n_sites = rng.choice([1, 1, 1, 2])
    frame = made_up_motion(rng, n_sites, bool(mode.gyroscope), windows, n_classes)
    dataset = load(frame, rate_hz=rate_hz).windowed(windows)

    bus = Bus.of("i2c" if part.driver.i2c and rng.random() < 0.2 else "spi", None, [part])
    board = Board(mcu=parts()["stm32l412"].mcu, bus=bus)

    def config_of(samples, accelerometer_range):
        ranges = {"accelerometer": accelerometer_range, "gyroscope": "500"}
        chips = [ChipConfig(each, mode, rate_hz, ranges) for each in bind([(name, "")], dataset)]
        return ChipsConfig.of(chips, samples, dataset.windowing, board)

    configs = [config_of(samples, "2")]
    if kind in ("switching", "stopping early"):
        fewer = max(samples // rng.choice([1, 2, 4]), 2)
        configs.insert(0, config_of(int(fewer), "4" if kind == "switching" else "2"))
    models, leads = zip(*(random_model(rng, config, dataset) for config in configs), strict=True)
    setups = [config.setup for config in configs]
    whole = models[0]
    if len(models) > 1:
        margin = int(np.quantile(leads[0], rng.uniform(0.1, 0.7))) + 1
        whole = Switch(*models, margin, stops_early(setups, [model.framing for model in models]))
    n_rows = round(rate_hz * (REPLAYED_WINDOWS * hop_s + window_s))
    return whole, setups, dataset.rows(np.arange(n_rows))


def steps_of(firmware, high_share):
    """Return the mean steps of one decision."""
    loop = firmware.loop
    workloads = list(map(loop_cost.ModelWorkload, firmware.units.values()))
    mean = Counter()
    for index, share in enumerate([1 - high_share, high_share][: len(workloads)]):
        steps = Counter(window_steps(loop, index, workloads[0].n_classes))
        for each in workloads[: index + 1] if loop.stops_early else [workloads[index]]:
            steps.update(each.decision_steps | each.sample_steps)
        mean.update({name: share * count for name, count in steps.items()})
    return mean


def measure(seed):
    """Return for each core the counts that a device is priced by, and what it takes."""
    whole, setups, dataset = random_device(seed)
    layout = TrainingLayout(channels=[], units=[], classes=[], read_options=ReadOptions())
    device = DeviceFile(setups=setups, stated_ua=[1] * len(setups), training=layout)
    period_s = whole.period_s if isinstance(whole, Switch) else None
    by_cpu = {}
    with tempfile.TemporaryDirectory() as folder:
        firmware = Firmware.read(export(whole, folder, facts=Facts(device=device)))
        for cpu in CPUS:
            program = build_loop(firmware, cpu)
            playback = play(program, firmware.loop, dataset, period_s)
            if playback.fault:
                raise RuntimeError(f"Device {seed} on {cpu}: {playback.fault}")
            is_wrong, is_high = compare(whole, *playback.decisions)
            if is_wrong.any():
                raise RuntimeError(f"C and Python disagree for device {seed} on {cpu}.")
            model_bytes = sum(estimate(model, cpu).flash_bytes for model in firmware.units.values())
            by_cpu[cpu] = {
                "steps": steps_of(firmware, is_high.mean()),
                "cycles": playback.activity.cycles / playback.n_decisions,
                "instructions": playback.instructions / playback.n_decisions,
                "code": loop_cost.code_counts(firmware.loop),
                "flash": firmware.build(cpu).flash_bytes,
                "model_bytes": model_bytes,
            }
    return by_cpu


def one_feature_decision(cpu, kind, samples, hop):
    """Return the steps, the cycles and the instructions of deciding on one feature."""
    feature = Feature(kind=kind, signal=0, other=1 if kind == "correlation" else None)
    signals = ((0,), (1,))[: 1 + (kind == "correlation")]
    head = NoisyBayesClassifier().fit(np.arange(40)[:, None], np.arange(40) % 2).to_model()
    model = IntegerModel.assemble(
        channels="ab",
        on=np.arange(2),
        classes=np.arange(2),
        scale=InputScale(offset=np.zeros(2), step=np.ones(2), missing=np.zeros(2)),
        stages=[
            Features(samples=samples, width=2, signals=signals, features=(feature,)),
            *head.stages,
        ],
        framing=Framing.as_recorded(
            Windowing(rate_hz=1, window_s=samples, hop_s=hop or samples), 2
        ),
    )
    with tempfile.TemporaryDirectory() as folder:
        core = Core(Firmware.read(export(model, folder)).build(cpu), counts=True)
    state = core.place(np.zeros(2 * model.ram_bytes, np.uint8))
    for sample in np.random.default_rng(0).integers(-300, 300, (samples, 2), np.int16):
        core.call("model_push", state, core.place(sample))
    return loop_cost.ModelWorkload(model).decision_steps, core.cycles, core.instructions


def loop_prices(cpu):
    """Return what one more value costs in each loop, from a short and a long window."""
    rows = []
    totals = []
    for kind, hop in [*((kind, None) for kind in FEATURE_KINDS), ("mean", 5)]:
        short, long = (one_feature_decision(cpu, kind, samples, hop) for samples in (24, 120))
        rows.append(Counter(long[0]) - Counter(short[0]))
        totals.append(np.subtract(long[1:], short[1:]))
    names = sorted({name for row in rows for name in row})
    prices = np.linalg.lstsq([[row[name] for name in names] for row in rows], totals)[0].round(2)
    return {
        what: dict(zip(names, own, strict=True))
        for what, own in zip(COUNTED, prices.T.tolist(), strict=True)
    }


def prices_on(cpu, measured):
    print(cpu)
    column = {key: [each[cpu][key] for each in measured] for key in measured[0][cpu]}
    prices = loop_prices(cpu)
    for what, known in prices.items():
        others = [
            {name: n for name, n in steps.items() if name not in known} for steps in column["steps"]
        ]
        in_loops = [sum(steps[name] * known[name] for name in known) for steps in column["steps"]]
        known |= fit_prices(what, others, column[what], np.array(in_loops), GOOD_ERROR)
    model_bytes = np.array(column["model_bytes"])
    return prices | {"flash": fit_prices("flash", column["code"], column["flash"], model_bytes)}


def main():
    measured = Parallel(-1)(delayed(measure)(seed) for seed in range(N_DEVICES))
    prices = {cpu: prices_on(cpu, measured) for cpu in CPUS}
    loop_cost.PRICES.write_text(json.dumps(prices, indent=1) + "\n")


if __name__ == "__main__":
    main()
