"""What run-time switching saves, against a fixed setting of the same validation accuracy.

Run with `uv run --group bench benchmarks/switching_gain.py [SET ...]`.

Every policy that `tune` offers is listed. Its fixed rival lies between the two points of the front
whose validation accuracies enclose the policy's. The rival's power is interpolated on a log scale,
which gives less than taking turns between the two would, so a coarse front does not flatter a
policy. Its test accuracy is interpolated with the same weights.

Test rows choose nothing. They give both accuracies, and the policy's power. A saving is real only
as far as those two accuracies agree.
"""

import sys

import numpy as np
from sets import split
from timing import header, row

from nearsense import tune

TABLES = ("dsads", "har-37", "pioneer", "satimage", "penbased", "letter")
WINDOWS_S = {"wrist": 2, "har-signals": 2.56}


def front_of(name):
    """Return the hardware's name, and the front."""
    if name in WINDOWS_S:
        return "LIS2DW12", tune(name, hardware="lis2dw12", window_s=WINDOWS_S[name])
    training, test = split(name)
    return "generic", tune(training, test=test)


def fixed_rival(points, validation_accuracy):
    """Return the test accuracy and the power of the front at this validation accuracy."""
    known = [point.validation_accuracy for point in points]
    accuracy = np.interp(validation_accuracy, known, [point.test_accuracy for point in points])
    log_power = np.interp(validation_accuracy, known, np.log([point.power for point in points]))
    return accuracy, np.exp(log_power)


def main(*names):
    columns = ["Policy", "Accuracy in %", "Fixed accuracy", "Power", "Fixed power", "Saving"]
    header("Set, hardware", *columns)
    for name in names or (*TABLES, *WINDOWS_S):
        hardware, front = front_of(name)
        title = f"{name}, {hardware}"
        for policy in front.policies:
            fixed_accuracy, fixed_power = fixed_rival(front.points, policy.validation_accuracy)
            row(
                title,
                policy.id,
                f"{100 * policy.test_accuracy:.1f}",
                f"{100 * fixed_accuracy:.1f}",
                f"{policy.power:.3g}",
                f"{fixed_power:.3g}",
                f"{fixed_power / policy.power:.1f}×",
            )
        if not front.policies:
            row(title, "none offered", *[""] * (len(columns) - 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
