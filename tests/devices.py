"""Exported devices of any part and mode, made without a search."""

import numpy as np
from helpers import motion

from nearsense import NoisyBayesClassifier, export, load, parts
from nearsense.codegen.device_file import DeviceFile, TrainingLayout
from nearsense.codegen.facts import Facts
from nearsense.codegen.loop_cost import loop_currents
from nearsense.data.framing import Windowing
from nearsense.data.windows import label_windows
from nearsense.hardware.binding import bind, parse_devices
from nearsense.hardware.board import Board
from nearsense.hardware.bus import Bus
from nearsense.hardware.chips import ChipConfig
from nearsense.hardware.device import ChipsConfig
from nearsense.hardware.loop import stops_early
from nearsense.learners.features import FeatureSet
from nearsense.model.decisions import margins
from nearsense.model.device import Conditions, sampled_signals
from nearsense.model.model import IntegerModel
from nearsense.model.scale import InputScale
from nearsense.model.switch import Switch


def recordings(rate_hz, seconds, gyro=False, second_site=False):
    table = motion(1, max(round(seconds), 1), rate_hz, gyro)
    table = table.drop(columns=["time[s]", "subject"])
    if second_site:
        table = table.join(-table.filter(like="acc").add_prefix("hip_"))
    return load(table, rate_hz=rate_hz)


def fitted(config, dataset, axes):
    """Return naive Bayes on the means and spreads of some axes, and its margins."""
    step = config.adc.span / 2.0**config.adc.bits
    scale = InputScale(offset=np.zeros_like(step), step=step, missing=np.zeros_like(step))
    samples = config.framing.samples
    offered = FeatureSet.of(dataset.channels, config.adc.channels, scale, config.framing).stage
    features = offered.take(
        np.flatnonzero(
            [
                each.kind in ("mean", "spread")
                and each.signal < len(step)
                and each.signal % 3 in axes
                for each in offered.features
            ]
        )
    )
    signals = sampled_signals(config.sampling, dataset.recordings, Conditions())
    counts = scale.repeated(samples).apply(signals.read(slice(None)))
    labels = label_windows(dataset.recordings, signals.windows, None)
    head = NoisyBayesClassifier(0.1).fit(features.apply(counts).T, labels).to_model()
    features = features.take(np.array([head.channels.index(name) for name in head.inputs]))
    model = IntegerModel.assemble(
        channels=dataset.channels,
        on=config.adc.channels,
        classes=dataset.classes,
        scale=scale,
        stages=[features, *head.stages],
        framing=config.framing,
    )
    return model, margins(model.scores(counts))


def exported_device(
    folder,
    hardware,
    *settings,
    window_s=2,
    hop_s=2,
    bus="spi",
    mcu="stm32l031",
    axes=(0, 1, 2),
    smoothing=1,
    name="model",
):
    """Export a point, or of two settings a policy, and return data to replay.

    A setting is the mode of each chip, with + between them, its rate, and the samples of a window.
    """
    (device,) = parse_devices(hardware)
    modes = [setting[0].split(" + ") for setting in settings]
    rate_hz = int(max(25, *(setting[1] for setting in settings)))
    data = recordings(rate_hz, 4 * hop_s, "gyro" in str(modes), len(modes[-1]) > 1)
    windowing = Windowing(rate_hz=rate_hz, window_s=window_s, hop_s=hop_s, smoothing=smoothing)
    dataset = data.windowed(windowing)
    bindings = bind(device, dataset)
    board = Board(mcu=parts()[mcu].mcu, bus=Bus.of(bus, None, [each.part for each in bindings]))
    configs = []
    for names, (_, chip_hz, samples) in zip(modes, settings, strict=True):
        chips = [
            ChipConfig(
                binding,
                next(mode for mode in binding.part.modes if mode.name == mode_name),
                chip_hz,
                {"accelerometer": "4", "gyroscope": "250"},
            )
            for binding, mode_name in zip(bindings, names, strict=False)
        ]
        configs.append(ChipsConfig.of(chips, samples, windowing, board))
    models, leads = zip(*(fitted(config, dataset, axes) for config in configs), strict=True)
    setups = [config.setup for config in configs]
    whole = models[0]
    if len(models) > 1:
        is_early = stops_early(setups, [model.framing for model in models])
        whole = Switch(*models, int(np.median(leads[0])) + 1, is_early)
    layout = TrainingLayout(
        channels=data.channels,
        units=data.units,
        classes=list(map(str, data.classes)),
        read_options=data.read_options,
    )
    stated_ua = [currents.total_ua for currents in loop_currents(setups, models)]
    facts = Facts(device=DeviceFile(setups=setups, stated_ua=stated_ua, training=layout))
    export(whole, folder, name=name, facts=facts)
    return data
