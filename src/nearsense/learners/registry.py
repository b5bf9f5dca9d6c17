"""The learners by name, and making one from the user's options."""

from dataclasses import fields
from typing import Any

from nearsense.errors import InputError, check_choice
from nearsense.hardware.sensing import LEARNED, is_kind
from nearsense.learners.base import Learner
from nearsense.learners.lda import Lda
from nearsense.learners.linear import APPROACHES, LinearLearner
from nearsense.learners.mlp import Mlp
from nearsense.learners.naive_bayes import NaiveBayes
from nearsense.learners.softmax import Softmax
from nearsense.learners.svm import Svm
from nearsense.learners.tables import Tables
from nearsense.learners.tan import Tan
from nearsense.learners.trees import Trees
from nearsense.model.memory import Memory, Size

LEARNERS: dict[str, type[Learner]] = {
    "mlp": Mlp,
    "tables": Tables,
    "trees": Trees,
    "softmax": Softmax,
    "lda": Lda,
    "svm": Svm,
    "naive": NaiveBayes,
    "tan": Tan,
}


def searched_learners(memory: Memory) -> list[Learner]:
    """Return those that `tune` tries."""
    return [kind(memory=memory) for kind in LEARNERS.values() if kind.is_searched]


def channel_learner(head: str, memory: Memory) -> Learner:
    """Return the learner of this name, for noisy channels."""
    check_choice("head", head, [name for name, kind in LEARNERS.items() if kind.takes_channels])
    return LEARNERS[head](memory=memory)


def head_name(head: str | None, approach: str) -> str:
    """Return the head that was asked for, or the default of the approach."""
    default = "mlp" if str(approach).lower() == "a" else "lda"
    return str(head or default).lower()


def measurement_learner(
    head: str | None, approach: str, max_flash: Size, max_ram: Size, **options: Any
) -> Learner:
    """Return a head for a compressive sensor. Of the `options`, it takes those that it has."""
    name = head_name(head, approach)
    approach = str(approach).lower()
    check_choice("head", name, [each for each, kind in LEARNERS.items() if kind.takes_measurements])
    check_choice("approach", approach, APPROACHES)
    kind = LEARNERS[name]
    if approach != "a" and not issubclass(kind, LinearLearner):
        raise _needs_approach_a(f"The {name} head", approach)
    options["approach"] = approach
    options["memory"] = Memory.of(max_flash, max_ram, is_trained=kind.is_searched)
    return kind(**{each.name: options[each.name] for each in fields(kind) if each.name in options})


def sensing_for(sensing: Any, approach: str) -> Any:
    """Return the sensing that was asked for, or the default of the approach."""
    approach = str(approach).lower()
    if sensing is None:
        return LEARNED if approach == "a" else "rademacher"
    if is_kind(sensing) and sensing.lower() == LEARNED and approach != "a":
        raise _needs_approach_a("Learned sensing", approach)
    return sensing


def _needs_approach_a(what: str, approach: str) -> InputError:
    return InputError(
        f"{what} is trained on measurements, so approach {approach} cannot use it. "
        "Use approach a, or a random matrix with the lda or svm head."
    )
