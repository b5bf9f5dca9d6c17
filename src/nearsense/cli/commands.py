"""The commands: each reads its options, makes one call to the library, and shows the result."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import nearsense
from nearsense.cli import options as opt
from nearsense.cli import searching, terminal
from nearsense.cli.reproducing import reproduce
from nearsense.errors import InputError

app = typer.Typer(
    help="How cheaply can an always-on device sense and still decide correctly?",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Cpu(StrEnum):
    m0plus = "cortex-m0plus"
    m4 = "cortex-m4"
    rv32 = "rv32imc"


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


app.command()(searching.demo)


@app.command()
def inspect(
    data: opt.Data,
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
    background: opt.Background = None,
    as_json: opt.Json = False,
) -> None:
    """Show the rate, recordings, channels, classes and groups, what was left out, and problems."""
    from nearsense.cli.summary_view import print_json, show_summary

    with _one_pass(logging.ERROR):  # the summary has the notes
        dataset = nearsense.load(
            data,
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
        summary = nearsense.inspect(dataset, background=background)
    print_json(summary) if as_json else show_summary(summary)


for search in (searching.tune, searching.compress, searching.retarget):
    app.command()(search)


@app.command()
def predict(
    run: opt.Run,
    data: opt.Data,
    point: opt.PointId = None,
    rate: opt.NewRate = None,
    units: opt.Units = None,
    times: Annotated[
        bool, typer.Option("--times", help="Print CSV with each window's recording and time.")
    ] = False,
    measured: Annotated[
        bool, typer.Option("--measured", help="DATA holds a compressive sensor's measurements.")
    ] = False,
) -> None:
    """Print one label for each row, or each window."""
    with _one_pass():
        front = nearsense.Front.load(run)
        if times and not measured:
            columns = front.point_or_policy(point).predict_times(data, rate_hz=rate, units=units)
            terminal.print_decisions(columns)
            return
        if times:
            raise InputError("Measurements have no times. Give --times or --measured.")
        if measured:
            labels = front.point(point).predict_measurements(data)
        else:
            labels = front.point_or_policy(point).predict(data, rate_hz=rate, units=units)
    sys.stdout.write(terminal.lines(labels.tolist()))


@app.command()
def evaluate(
    run: opt.Run,
    data: opt.Data,
    point: opt.PointId = None,
    label: opt.Label = None,
    group: opt.Group = None,
    rate: opt.NewRate = None,
    units: opt.Units = None,
    annotations: opt.Annotations = None,
    as_json: opt.Json = False,
) -> None:
    """Score labelled readings as they are, such as logs from the real chip."""
    from nearsense.cli.views import show_evaluation

    with _one_pass():
        chosen = nearsense.Front.load(run).point_or_policy(point)
        evaluation = chosen.evaluate(
            data, label=label, group=group, rate_hz=rate, units=units, annotations=annotations
        )
    if as_json:
        print(json.dumps({"id": chosen.id} | evaluation.as_in_a_point()))
    else:
        show_evaluation(chosen.id, evaluation)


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
    from nearsense.cli.views import say, show_caveats, show_next
    from nearsense.codegen.device_file import DEVICE_FILE
    from nearsense.results.descriptions import summary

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
    show_caveats(chosen.caveats)
    has_loop = (output / DEVICE_FILE).is_file()
    say(f"{output / 'src' / name}{'_device' * has_loop}.h is its manual. Next:")
    show_next("verify", output, *("--replay", "DATA") * has_loop)


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that export wrote.")],
    cpu: Annotated[
        Cpu | None, opt.option(text="The core to emulate. By default the run's, or cortex-m0plus.")
    ] = None,
    replay: Annotated[
        str | None,
        opt.option(
            metavar="DATA",
            text="Also run the sensor loop on chip models that are fed these labelled recordings, "
            "and count its current.",
        ),
    ] = None,
    label: opt.Label = None,
    rate: opt.NewRate = None,
    units: opt.Units = None,
    annotations: opt.Annotations = None,
    as_json: opt.Json = False,
) -> None:
    """Run exported C on an emulated microcontroller, and compare every score."""
    from nearsense.cli.views import show_verification

    with _one_pass():
        result = nearsense.verify(
            folder,
            cpu and cpu.value,
            replay=replay,
            label=label,
            rate_hz=rate,
            units=units,
            annotations=annotations,
        )
    if as_json:
        print(json.dumps(asdict(result)))
    else:
        show_verification(result)
    raise typer.Exit(1 if result.fault else 0)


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


@contextmanager
def _one_pass(level: int = logging.INFO) -> Iterator[None]:
    """For a command that runs a model over some rows just once."""
    from nearsense.kernels import uncompiled

    with terminal.progress(level), uncompiled():
        yield
