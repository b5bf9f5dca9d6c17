"""The choices that make a compressive classifier, checked once for command and estimator."""

from dataclasses import dataclass
from typing import Any, Self

from nearsense.errors import InputError, check_choice
from nearsense.hardware.sensing import LEARNED, is_kind
from nearsense.learners.svm import LOSSES
from nearsense.model.memory import UNLIMITED, Memory, Size

TRAINED_HEADS = ("mlp", "softmax")
HEADS = (*TRAINED_HEADS, "lda", "svm")
APPROACHES = ("a", "b", "c", "r")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    head: str = "lda"
    approach: str = "a"
    cost: float = 1.0
    loss: str = "squared_hinge"
    balanced: bool = False
    seed: int = 0
    weight_bits: int = 8
    memory: Memory = UNLIMITED

    @classmethod
    def of(
        cls, head: str | None, approach: str, max_flash: Size, max_ram: Size, **rest: Any
    ) -> Self:
        approach = str(approach).lower()
        head = str(head or ("mlp" if approach == "a" else "lda")).lower()
        memory = Memory.of(max_flash, max_ram, is_trained=head == "mlp")
        return cls(head=head, approach=approach, memory=memory, **rest)

    def sensing(self, given: Any) -> Any:
        """The sensing that was asked for, or the usual one."""
        if given is None:
            return LEARNED if self.approach == "a" else "rademacher"
        if is_kind(given) and given.lower() == LEARNED and self.approach != "a":
            raise self._needs_a("Learned sensing")
        return given

    def _needs_a(self, what: str) -> InputError:
        return InputError(
            f"{what} is trained on measurements, so approach {self.approach} cannot use it. "
            "Use approach a, or a random matrix with the lda or svm head."
        )

    def __post_init__(self) -> None:
        check_choice("head", self.head, HEADS)
        check_choice("approach", self.approach, APPROACHES)
        check_choice("loss", self.loss, LOSSES)
        if not 0 < self.cost < float("inf"):
            raise InputError(f"The SVM's C is {self.cost}. Give a number above 0.")
        if self.head in TRAINED_HEADS and self.approach != "a":
            raise self._needs_a(f"The {self.head} head")
