"""The commands that run the papers' experiments."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import nearsense
from nearsense.cli import options as opt
from nearsense.cli import terminal

if TYPE_CHECKING:
    from nearsense.papers.results import Reproduction

reproduce = typer.Typer(help="Run a paper's experiments.", no_args_is_help=True)


def _run(
    experiment: Callable[..., Reproduction],
    output: Path,
    /,
    seed: opt.Seed = 0,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
) -> None:
    from nearsense.cli.views import show_reproduction
    from nearsense.papers.results import check_writable

    check_writable(output)
    with terminal.progress():
        result = experiment(seed=seed, jobs=jobs, scheduler=scheduler)
    show_reproduction(result, result.save(output))


@reproduce.command("noise")
@opt.and_those_of(_run)
def reproduce_noise(
    output: opt.Output = Path("reproduce-noise"),
    sets: Annotated[
        str, opt.option(metavar="NAMES", text="Which of the paper's four data sets to run.")
    ] = "pioneer,har,mhealth,pamap2",
    trials: Annotated[int, typer.Option(min=1, help="Repeats of 5-fold cross-validation.")] = 10,
    **shared: Any,
) -> None:
    """Table 1 and Figure 2 of Galindez Olascoaga et al., 2018, with honest figures beside them."""
    _run(partial(nearsense.reproduce_noise, sets.split(","), trials=trials), output, **shared)


@reproduce.command("compressive")
@opt.and_those_of(_run)
def reproduce_compressive(
    output: opt.Output = Path("reproduce-compressive"),
    sets: Annotated[
        str, opt.option(metavar="NAMES", text="Which of the paper's sets to run.")
    ] = "faces,mnist",
    draws: Annotated[int, typer.Option(min=1, help="Random matrices for each figure.")] = 5,
    **shared: Any,
) -> None:
    """Figure 2 and Table I of Benjilali et al., 2019, and which of its claims hold."""
    _run(partial(nearsense.reproduce_compressive, sets.split(","), draws=draws), output, **shared)
