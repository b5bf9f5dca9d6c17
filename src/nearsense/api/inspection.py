"""`inspect`: what some data hold, and what a search would object to."""

from dataclasses import replace

from nearsense.data.dataset import Dataset
from nearsense.data.gravity import gravity_problems
from nearsense.errors import InputError
from nearsense.evaluation import leaks
from nearsense.loading.loader import load
from nearsense.loading.sources import Source
from nearsense.loading.summary import Summary, summarize


def inspect(data: Source, *, background: object = None) -> Summary:
    """Summarise a dataset, or anything that `load` reads.

    `background` is the class of the time that no annotation covers.
    """
    dataset = load(data).with_background(background)
    summary = summarize(dataset)
    problems = [*summary.problems, *_leaks(dataset), *gravity_problems(dataset)]
    return replace(summary, problems=problems)


def _leaks(dataset: Dataset) -> list[str]:
    copies = leaks.without_copies(dataset)[1]
    try:
        return copies + leaks.check_missing_readings(dataset)
    except InputError as error:
        return [*copies, str(error)]
