"""The commands that write a run."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import nearsense
from nearsense.cli import options as opt
from nearsense.cli import terminal
from nearsense.errors import InputError

if TYPE_CHECKING:
    from nearsense import Dataset, Front


class Method(StrEnum):
    best = "best"
    paper = "paper"


class Network(StrEnum):
    naive = "naive"
    tan = "tan"


class Approach(StrEnum):
    a = "a"
    b = "b"
    c = "c"
    r = "r"


def _search(
    search: Callable[..., Front],
    /,
    data: opt.Data,
    output: opt.Output,
    max_flash: opt.MaxFlash = None,
    max_ram: opt.MaxRam = None,
    budgets: opt.Budgets = None,
    min_accuracy: opt.MinAccuracy = None,
    label: opt.Label = None,
    group: opt.Group = None,
    channels: opt.Channels = None,
    ignore: opt.Ignore = None,
    resize: opt.Resize = None,
    units: opt.Units = None,
    pattern: opt.Pattern = None,
    annotations: opt.Annotations = None,
    merge: opt.Merge = None,
    rate: opt.Rate = None,
    window: opt.Window = None,
    hop: opt.Hop = None,
    background: opt.Background = None,
    smooth: opt.Smooth = 1,
    test: opt.Test = None,
    metric: opt.MetricChoice = opt.Metric.accuracy,
    seed: opt.Seed = 0,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
) -> None:
    with terminal.progress():
        dataset = _read_for_run(
            data,
            output,
            label=label,
            group=group,
            channels=channels,
            ignore=ignore,
            resize=resize,
            units=units,
            pattern=pattern,
            annotations=annotations,
            merge=merge,
            rate_hz=rate,
        )
        front = search(
            dataset,
            max_flash=max_flash,
            max_ram=max_ram,
            rate_hz=rate,
            window_s=window,
            hop_s=hop,
            background=background,
            smoothing=smooth,
            budgets=budgets,
            min_accuracy=min_accuracy,
            test=test,
            metric=metric.value,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
        )
    _save_and_show(front, output, test or data)


def demo(output: opt.Output = Path("demo-run")) -> None:
    """Tune scikit-learn's digits, offline, and write a run with its report."""
    with terminal.progress():
        digits = _read_for_run("digits", output)
        # The rows are in order of writer. A test set of its own saves cross-validating.
        first = 3 * len(digits) // 4
        test = replace(digits.rows(slice(first, None)), source="the last quarter of digits")
        front = nearsense.tune(digits.rows(slice(first)), test=test)
    _save_and_show(front, output, "digits")


@opt.and_those_of(_search)
def tune(
    *,
    hardware: Annotated[
        list[str] | None,
        opt.option(
            metavar="NAME|FILE",
            text="A noise ladder or a real part; see `nearsense parts`. Several are compared. "
            "By default generic, for windows low-noise, and for sound the microphones.",
        ),
    ] = None,
    mcu: Annotated[
        str | None,
        opt.option(
            metavar="NAME|FILE",
            panel="Real parts",
            text="The microcontroller. By default stm32l031, or for microphones stm32l452.",
        ),
    ] = None,
    bus: Annotated[
        str,
        opt.option(
            metavar="spi|i2c",
            panel="Real parts",
            text="At 8 MHz or 400 kHz, or with a clock, such as i2c:100k.",
        ),
    ] = "spi",
    pull_up: Annotated[
        float | None,
        opt.option(metavar="OHMS", panel="Real parts", text="Those of I2C. By default 4700."),
    ] = None,
    battery_mah: Annotated[float, opt.option(panel="Real parts", text="A CR2032 has 225.")] = 225,
    other_ua: Annotated[float, opt.option(panel="Real parts", text="The rest of the device.")] = 0,
    self_discharge: Annotated[
        float, opt.option(panel="Real parts", text="The share of the battery lost in a year.")
    ] = 0.01,
    shelf_life_years: Annotated[
        float, opt.option(panel="Real parts", text="The longest that the battery lasts.")
    ] = 10,
    tilt: Annotated[
        float,
        opt.option(
            metavar="DEGREES", panel="Real parts", text="How much mountings differ, as a deviation."
        ),
    ] = 3,
    full_scale_spl: Annotated[
        float | None,
        opt.option(
            metavar="DB",
            panel="Real parts",
            text="For microphones: the dB SPL of a full-scale sine in the data. By default 90.",
        ),
    ] = None,
    method: Annotated[
        Method, opt.option(text="paper searches for a Bayesian network; best also trains models.")
    ] = Method.best,
    network: Annotated[
        Network, opt.option(text="Naive Bayes, or tree-augmented naive Bayes.")
    ] = Network.naive,
    **shared: Any,
) -> None:
    """Find the cheapest noise level for each channel, or mode for a real sensor."""
    search = partial(
        nearsense.tune,
        hardware=hardware or None,
        mcu=mcu,
        bus=bus,
        pull_up_ohms=pull_up,
        battery_mah=battery_mah,
        other_ua=other_ua,
        self_discharge=self_discharge,
        shelf_life_years=shelf_life_years,
        tilt_deg=tilt,
        full_scale_db_spl=full_scale_spl,
        method=method.value,
        network=network.value,
    )
    _search(search, **shared)


@opt.and_those_of(_search)
def compress(
    *,
    measurements: Annotated[
        list[str] | None, opt.option(metavar="M,M", text="By default 2, 4 and so on up to 128.")
    ] = None,
    sensing: Annotated[
        str | None,
        opt.option(
            metavar="KIND|FILE",
            text="learned (the default), gaussian, rademacher, lfsr, cellular, sparse, or your own "
            ".npy or .csv matrix.",
        ),
    ] = None,
    head: Annotated[
        str | None,
        opt.option(metavar="HEAD", text="mlp (the default), softmax, lda, svm or trees."),
    ] = None,
    approach: Annotated[
        Approach,
        opt.option(
            text="a trains on measurements. The others train on whole signals and can be "
            "retargeted: b projects, c reconstructs, r uses second moments."
        ),
    ] = Approach.a,
    bits: Annotated[
        list[str] | None, opt.option(metavar="N,N", text="Quantise measurements to 1 to 16 bits.")
    ] = None,
    coefficient_bits: Annotated[
        list[str] | None, opt.option(metavar="N,N", text="2 to 16. By default 8, where enough.")
    ] = None,
    snr: Annotated[
        float | None, opt.option(metavar="DB", text="Noise on the measurements.")
    ] = None,
    flip_rate: Annotated[
        float, opt.option(metavar="SHARE", text="Matrix entries whose sign is wrong, up to 0.5.")
    ] = 0.0,
    hardware: Annotated[
        str | None, opt.option(metavar="FILE", text="Energy figures. Otherwise power is M / N.")
    ] = None,
    **shared: Any,
) -> None:
    """Find how few projections of a signal are enough to classify it."""
    search = partial(
        nearsense.compress,
        measurements=opt.whole_numbers("--measurements", measurements),
        bits=opt.whole_numbers("--bits", bits),
        coefficient_bits=opt.whole_numbers("--coefficient-bits", coefficient_bits),
        sensing=sensing,
        head=head,
        approach=approach.value,
        snr_db=snr,
        flip_rate=flip_rate,
        hardware=hardware,
    )
    _search(search, **shared)


def retarget(
    run: opt.Run,
    output: opt.Output,
    sensing: Annotated[
        str | None, opt.option(metavar="KIND|FILE", text="By default, the run's own kind.")
    ] = None,
    seed: Annotated[
        int | None, opt.option(text="Draws the new matrix. By default, the next.")
    ] = None,
    measurements: Annotated[
        int | None, opt.option(metavar="M", text="By default, the point's.")
    ] = None,
    point: opt.PointId = None,
    test: Annotated[
        str | None, opt.option(metavar="DATA", text="Labelled signals to test on.")
    ] = None,
) -> None:
    """Adapt a compress run to another matrix, with no training rows."""
    from nearsense.folders import output_folder
    from nearsense.results.run_folder import index_of

    if output_folder(output) == index_of(run).parent.resolve():
        raise InputError(f"{output}: would lose the run's other points. Give -o a new folder.")
    with terminal.progress():
        old = nearsense.Front.load(run)
        front = nearsense.retarget(
            old, sensing, point=point, measurements=measurements, seed=seed, test=test
        )
    _save_and_show(front, output, test or "DATA")


def _read_for_run(data: str, output: Path, **columns: Any) -> Dataset:
    from nearsense.results.run_folder import check_writable

    check_writable(output)  # before the search, so that no work is lost
    dataset = nearsense.load(data, **columns)
    terminal.log.info(
        f"Read {len(dataset):,} rows, {len(dataset.channels):,} channels, "
        f"{len(dataset.classes)} classes"
    )
    return dataset


def _save_and_show(front: Front, output: Path, data: str) -> None:
    from nearsense.cli.front_view import show_front

    with terminal.progress():
        front.save(output)
    show_front(front, output, data)
