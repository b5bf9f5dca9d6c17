"""The claims in the compressive paper's text, each checked against measured error rates."""

from collections.abc import Callable

import numpy as np

from nearsense.arrays import Floats
from nearsense.papers.results import ResultTable

TENTH = 0.1
RATIOS = (0.01, 0.025, 0.05, TENTH, 0.25, 0.5, 1.0)
SNRS_DB = (-10, -5, 0, 5, 10, 20, 30, 40)
FLIPS = (0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
AXES = {
    "rademacher": RATIOS,
    "gaussian": RATIOS,
    "snr": SNRS_DB,
    "known flips": FLIPS,
    "unknown flips": FLIPS,
}
HEADS = ("LDA", "SVM")
EQUIVALENT_POINTS = 1.0
# The factor that counts as "far fewer" or "far more" multiply-accumulates.
MIN_MAC_RATIO = 5
MACS_COLUMN = 4
Errors = dict[str, dict[str, list[list[float]]]]
"""Error rates in %, by axis, classifier, draw and point on the axis."""
Verdict = tuple[bool, str]
"""Whether a claim holds, and the evidence."""


def at_a_tenth(sets: dict[str, Errors]) -> ResultTable:
    """Return the table of error rates with a tenth as many measurements as inputs."""

    def cell(draws: list[list[float]], point: int) -> str:
        values = np.array(draws)[:, point]
        return f"{values.mean():.1f} ± {values.std():.1f}"

    return ResultTable(
        title="Error in % with a Rademacher matrix at M / N = 10 %, mean ± deviation over draws",
        columns=["", "signal domain", "A", "B", "C", "R"],
        rows=[
            [
                f"{name}, {head}",
                cell(errors["signal"][head], 0),
                *(cell(errors["rademacher"][f"{head} {a}"], RATIOS.index(TENTH)) for a in "ABCR"),
            ]
            for name, errors in sets.items()
            for head in HEADS
        ],
    )


def check(sets: dict[str, Errors], costs: dict[str, list[list[str]]]) -> ResultTable:
    """Return a table that says for each claim and data set whether the claim holds."""
    rows = []
    for claim, check_claim in CLAIMS.items():
        for name, errors in sets.items():
            if name == "faces" or check_claim is not _lda_trails_svm:
                rows.append([claim, name, *_cells(check_claim(_MeanErrors(errors)))])
    for name, table in costs.items():
        macs = {row[0]: int(row[MACS_COLUMN]) for row in table}
        saving = macs["signal domain"] / macs["SVM A"]
        verdict = (saving >= MIN_MAC_RATIO, f"{saving:.0f}× fewer")
        rows.append(["Measurements need far fewer MACs", name, *_cells(verdict)])

        svm_ratio = macs["SVM C"] / macs["SVM A"]
        lda_ratio = macs["LDA C"] / macs["LDA A"]
        evidence = f"SVM {svm_ratio:.1f}× A's, LDA {lda_ratio:.1f}×"
        verdict = (min(svm_ratio, lda_ratio) >= MIN_MAC_RATIO, evidence)
        rows.append(["C needs far more MACs than A and B", name, *_cells(verdict)])
    return ResultTable(
        title="The paper's claims; figures are error rates in %, for LDA / SVM",
        columns=["claim", "set", "holds", "evidence"],
        rows=rows,
    )


class _MeanErrors:
    def __init__(self, errors: Errors) -> None:
        self.errors = errors

    def __call__(self, axis: str, approach: str = "") -> Floats:
        """Return mean error rates, of shape (heads, points on the axis)."""
        curves = self.errors[axis]
        return np.array([np.mean(curves[f"{head} {approach}".strip()], axis=0) for head in HEADS])


def _cells(verdict: Verdict) -> list[str]:
    holds, evidence = verdict
    return ["yes" if holds else "no", evidence]


def _pair(values: Floats) -> str:
    return " / ".join(f"{value:.1f}" for value in values)


def _a_leads(a: Floats, b: Floats, c: Floats) -> Verdict:
    a_errors = a.mean(axis=1)
    other_errors = np.minimum(b, c).mean(axis=1)
    return bool(
        np.all(a_errors < other_errors)
    ), f"mean A {_pair(a_errors)}, better of B and C {_pair(other_errors)}"


def _c_against_b(mean: _MeanErrors, points: slice, is_c_better: bool) -> Verdict:
    b, c = (mean("rademacher", approach)[:, points].mean(axis=1) for approach in "BC")
    return bool(np.all((c < b) == is_c_better)), f"B {_pair(b)}, C {_pair(c)}"


def _lda_trails_svm(mean: _MeanErrors) -> Verdict:
    errors = mean("rademacher", "A").mean(axis=1)
    return bool(errors[0] > errors[1]), f"mean A {_pair(errors)}"


def _a_tenth_is_enough(mean: _MeanErrors) -> Verdict:
    tenth = mean("rademacher", "A")[:, RATIOS.index(TENTH)]
    whole = mean("signal")[:, 0]
    holds = bool(np.all(tenth - whole <= EQUIVALENT_POINTS))
    return holds, f"A {_pair(tenth)}, signal {_pair(whole)}"


def _errors_soar_below_10_db(mean: _MeanErrors) -> Verdict:
    low, knee, high = (mean("snr", "A")[:, SNRS_DB.index(snr_db)] for snr_db in (0, 10, 40))
    evidence = f"A at 0 dB {_pair(low)}, 10 dB {_pair(knee)}, 40 dB {_pair(high)}"
    return bool(np.all(low - knee > 2 * (knee - high))), evidence


def _knowing_flips_helps(mean: _MeanErrors) -> Verdict:
    def rise(approach: str) -> Floats:
        errors = mean("known flips", approach)
        return errors[:, -1] - errors[:, 0]

    worse = np.maximum(rise("B"), rise("C"))
    holds = bool(np.all(worse < rise("A")))
    return holds, f"rise of B or C {_pair(worse)}, of A {_pair(rise('A'))}"


CLAIMS: dict[str, Callable[[_MeanErrors], Verdict]] = {
    "A beats B and C": lambda mean: _a_leads(*(mean("rademacher", a) for a in "ABC")),
    "C trails B at M / N ≤ 5 %": lambda mean: _c_against_b(mean, slice(3), is_c_better=False),
    "C beats B at M / N ≥ 50 %": lambda mean: _c_against_b(mean, slice(-2, None), is_c_better=True),
    "LDA trails SVM on faces": _lda_trails_svm,
    "10 % loses nothing (within 1 point)": _a_tenth_is_enough,
    "A is best under noise": lambda mean: _a_leads(*(mean("snr", a) for a in "ABC")),
    "Errors soar below 10 dB": _errors_soar_below_10_db,
    "B and C bear known flips better": _knowing_flips_helps,
    "A bears unknown flips best": lambda mean: _a_leads(*(mean("unknown flips", a) for a in "ABC")),
}
