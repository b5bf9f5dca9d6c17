"""The commands: each reads its options, makes one call to the library, and shows the result."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import nearsense
from nearsense.cli import options as opt
from nearsense.cli import terminal
from nearsense.cli.reproducing import reproduce
from nearsense.errors import InputError

if TYPE_CHECKING:
    from nearsense import Dataset

app = typer.Typer(
    help="How cheaply can an always-on device sense and still decide correctly?",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Method(StrEnum):
    best = "best"
    paper = "paper"


class Network(StrEnum):
    naive = "naive"
    tan = "tan"


class Cpu(StrEnum):
    m0plus = "cortex-m0plus"
    m4 = "cortex-m4"
    rv32 = "rv32imc"


class Approach(StrEnum):
    a = "a"
    b = "b"
    c = "c"
    r = "r"


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"nearsense {version('nearsense')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(output: opt.Output = Path("demo-run")) -> None:
    """Do the whole job on scikit-learn's digits, offline."""
    from nearsense.cli.front_view import show_front

    with terminal.progress():
        digits = _read_for_run("digits", output)
        # The rows are in order of writer. A test set of its own saves cross-validating.
        first = 3 * len(digits) // 4
        test = replace(digits.rows(slice(first, None)), source="the last quarter of digits")
        front = nearsense.tune(digits.rows(slice(first)), test=test)
        front.save(output)
    show_front(front, output, "digits")


@app.command()
def inspect(
    data: opt.Data,
    label: opt.Label = None,
    group: opt.Group = None,
    channels: opt.Channels = None,
    ignore: opt.Ignore = None,
    resize: opt.Resize = None,
) -> None:
    """Show rows, channels, units, classes, groups and problems."""
    from nearsense.cli.views import show_summary

    with terminal.progress():
        dataset = nearsense.load(
            data, label=label, group=group, channels=channels, ignore=ignore, resize=resize
        )
    show_summary(nearsense.inspect(dataset))


@app.command()
def tune(
    data: opt.Data,
    output: opt.Output,
    hardware: Annotated[
        list[str] | None,
        opt.option(
            metavar="NAME|FILE",
            text="A noise ladder (by default generic) or a real part; see `nearsense parts`. "
            "Several parts are compared.",
        ),
    ] = None,
    mcu: Annotated[
        str, opt.option(metavar="NAME|FILE", panel="Real parts", text="The microcontroller.")
    ] = "stm32l031",
    battery_mah: Annotated[float, opt.option(panel="Real parts", text="A CR2032 has 225.")] = 225,
    other_ua: Annotated[float, opt.option(panel="Real parts", text="The rest of the device.")] = 0,
    self_discharge: Annotated[
        float, opt.option(panel="Real parts", text="The share of the battery lost in a year.")
    ] = 0.01,
    method: Annotated[
        Method, opt.option(text="paper searches for a Bayesian network; best also trains models.")
    ] = Method.best,
    network: Annotated[
        Network, opt.option(text="Naive Bayes, or tree-augmented naive Bayes.")
    ] = Network.naive,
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
    """Find the cheapest noise level for each channel, or mode for a real sensor."""
    from nearsense.cli.front_view import show_front

    with terminal.progress():
        front = nearsense.tune(
            _read_for_run(
                data,
                output,
                label=label,
                group=group,
                channels=channels,
                ignore=ignore,
                resize=resize,
                units=units,
            ),
            hardware=hardware or "generic",
            mcu=mcu,
            battery_mah=battery_mah,
            other_ua=other_ua,
            self_discharge=self_discharge,
            method=method.value,
            network=network.value,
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
        front.save(output)
    show_front(front, output, test or data)


@app.command()
def compress(
    data: opt.Data,
    output: opt.Output,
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
        str | None, opt.option(metavar="HEAD", text="mlp (the default), softmax, lda or svm.")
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
    """Find how few projections of a signal are enough to classify it."""
    from nearsense.cli.front_view import show_front

    with terminal.progress():
        front = nearsense.compress(
            measurements=opt.whole_numbers("--measurements", measurements),
            bits=opt.whole_numbers("--bits", bits),
            coefficient_bits=opt.whole_numbers("--coefficient-bits", coefficient_bits),
            data=_read_for_run(
                data,
                output,
                label=label,
                group=group,
                channels=channels,
                ignore=ignore,
                resize=resize,
                units=units,
            ),
            sensing=sensing,
            head=head,
            approach=approach.value,
            snr_db=snr,
            flip_rate=flip_rate,
            hardware=hardware,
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
        front.save(output)
    show_front(front, output, test or data)


@app.command()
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
    from nearsense.cli.front_view import show_front
    from nearsense.folders import output_folder
    from nearsense.search.run_folder import index_of

    if output_folder(output) == index_of(run).parent.resolve():
        raise InputError(f"{output}: would lose the run's other points. Give -o a new folder.")
    with terminal.progress():
        old = nearsense.Front.load(run)
        front = nearsense.retarget(
            old, sensing, point=point, measurements=measurements, seed=seed, test=test
        )
        front.save(output)
    show_front(front, output, test or "DATA")


@app.command()
def predict(
    run: opt.Run,
    data: opt.Data,
    point: opt.PointId = None,
    rate: opt.NewRate = None,
    measured: Annotated[
        bool, typer.Option("--measured", help="DATA holds a compressive sensor's measurements.")
    ] = False,
) -> None:
    """Print one label for each row, or each window."""
    with _one_pass():
        front = nearsense.Front.load(run)
        if measured:
            labels = front.point(point).predict_measurements(data)
        else:
            labels = front.point_or_policy(point).predict(data, rate_hz=rate)
    sys.stdout.write(terminal.lines(labels.tolist()))


@app.command()
def evaluate(
    run: opt.Run,
    data: opt.Data,
    point: opt.PointId = None,
    label: opt.Label = None,
    group: opt.Group = None,
    rate: opt.NewRate = None,
) -> None:
    """Score labelled readings as they are, such as logs from the real chip."""
    from nearsense.cli.views import show_evaluation

    with _one_pass():
        chosen = nearsense.Front.load(run).point_or_policy(point)
        evaluation = chosen.evaluate(data, label=label, group=group, rate_hz=rate)
    show_evaluation(chosen, evaluation)


@app.command()
def export(
    run: opt.Run,
    output: Annotated[
        Path, opt.option("--output", "-o", metavar="DIR", text="The folder to write.")
    ],
    point: opt.PointId = None,
    max_power: Annotated[
        float | None, opt.option(metavar="P", text="The best point with at most this power.")
    ] = None,
    min_accuracy: opt.MinAccuracy = None,
    name: Annotated[str, opt.option(text="Starts every file and symbol.")] = "model",
    vectors: Annotated[
        str | None, opt.option(metavar="DATA", text="Put some of your own rows in the tests.")
    ] = None,
) -> None:
    """Write a point as a C library for Arduino, PlatformIO, Zephyr or CMake."""
    from nearsense.cli.views import say, show_next
    from nearsense.search.describing import summary

    is_sought = max_power is not None or min_accuracy is not None
    if is_sought and point is not None:
        raise InputError("Give --point, or else --max-power or --min-accuracy.")
    with _one_pass():
        front = nearsense.Front.load(run)
        chosen = front.point_or_policy(point)
        if is_sought:
            chosen = front.best(max_power=max_power, min_accuracy=min_accuracy)
        chosen.export(output, name=name, vectors=vectors)
    say(f"Exported {summary(front, chosen)}")
    say(f"{output / 'src' / name}.h is its manual. Next:")
    show_next("verify", output)


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that export wrote.")],
    cpu: Annotated[Cpu, opt.option(text="The core to emulate.")] = Cpu.m0plus,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Run exported C on an emulated microcontroller, and compare every score."""
    from nearsense.cli.views import show_verification

    with _one_pass():
        result = nearsense.verify(folder, cpu.value)
    if as_json:
        print(json.dumps(asdict(result)))
    else:
        show_verification(result)
    raise typer.Exit(1 if result.mismatches else 0)


@app.command()
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    output: Annotated[
        Path | None,
        opt.option(
            "--output", "-o", metavar="FILE", text="By default, comparison.html for several."
        ),
    ] = None,
) -> None:
    """Write a run's report again, or compare several runs in one."""
    print(terminal.printable(nearsense.write_report(runs, output)))


@app.command()
def parts(name: Annotated[str | None, typer.Argument(metavar="[NAME|FILE]")] = None) -> None:
    """List the built-in hardware, or show one part's figures and their sources."""
    from nearsense.cli.part_view import show_part, show_parts

    show_parts() if name is None else show_part(name)


app.add_typer(reproduce, name="reproduce")


def _read_for_run(data: str, output: Path, **columns: Any) -> "Dataset":
    from nearsense.search.run_folder import check_writable

    check_writable(output)  # before the search, so that no work is lost
    dataset = nearsense.load(data, **columns)
    terminal.log.info(
        f"Read {len(dataset):,} rows, {len(dataset.channels):,} channels, "
        f"{len(dataset.classes)} classes"
    )
    return dataset


@contextmanager
def _one_pass() -> Iterator[None]:
    """For a command that runs a model over some rows just once."""
    from nearsense.kernels import uncompiled

    with terminal.progress(), uncompiled():
        yield
