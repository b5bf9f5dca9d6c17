"""Two Newton solvers: the squared-hinge SVM, and the SVM's reconstruction by approach C.

They share a file because they share a Cholesky solver, and Numba's cache needs that.
"""

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.kernels import float_kernel

MAX_STEPS = 200
ROWS_PER_UPDATE = 512
# With more rows than this for each weight, a sample of them gives a good start.
ROWS_TO_WARM_START = 24
WARM_STRIDE = 6
LARGEST_EXPONENT = 100.0


def fit_squared_hinge(rows: Floats, class_index: Ints, classes: int, cost: float) -> Floats:
    """One-vs-all weights that minimise `‖w‖² / 2 + cost × Σ max(0, 1 − y w·x)²`, exactly."""
    count, size = rows.shape
    if count > ROWS_TO_WARM_START * size and count > 2000:
        sample = np.random.default_rng(0).random(count) < 1 / WARM_STRIDE
        weights = fit_squared_hinge(rows[sample], class_index[sample], classes, cost)
    else:
        weights = np.zeros((classes, size))
    # With few rows, a system in the rows inside the margin is smaller than one in the weights.
    products = rows @ rows.T if count <= min(4 * size, max(size, 1024)) else np.empty((0, 0))
    if not weights.any():  # the first Newton step has every row inside the margin, for all classes
        signs = 2.0 * (class_index[:, None] == np.arange(classes)) - 1
        if count < size:
            weights = np.linalg.solve(products + np.eye(count) / (2 * cost), signs).T @ rows
        else:
            weights = np.linalg.solve(rows.T @ rows + np.eye(size) / (2 * cost), rows.T @ signs).T
    weights = np.ascontiguousarray(weights)
    outputs = weights @ rows.T
    for label in range(classes):
        signs = 2.0 * (class_index == label) - 1
        _descend(rows, products, signs, 1 / (2 * cost), weights[label], outputs[label])
    return weights


@float_kernel
def _descend(
    rows: Floats, products: Floats, signs: Floats, ridge: float, weights: Floats, outputs: Floats
) -> None:
    """Step towards the ridge fit of the rows inside the margin, until those rows stay the same."""
    count, size = rows.shape
    is_summed = np.zeros(count, np.bool_)
    scatter = np.zeros((size, size) if count > size or not len(products) else (0, 0))
    moment = np.zeros(size)
    inside = np.empty(count, np.int64)
    for _ in range(MAX_STEPS):
        found = 0
        for row in range(count):
            inside[found] = row
            found += signs[row] * outputs[row] < 1
        if len(products) and found <= size:
            direction = _fit_in_rows(rows, products, signs, ridge, inside[:found])
        else:
            _update_sums(rows, signs, outputs, is_summed, scatter, moment)
            direction = moment.copy()
            _solve(scatter.copy(), ridge, direction)
        for index in range(size):
            direction[index] -= weights[index]
        changes = np.dot(rows, direction)
        crossings = 0
        for row in range(count):
            margin = signs[row] * outputs[row]
            crossings += (margin < 1) != (margin + signs[row] * changes[row] < 1)
        step = (
            _line_search(signs, outputs, changes, ridge, weights, direction) if crossings else 1.0
        )
        largest = 0.0
        for index in range(size):
            weights[index] += step * direction[index]
        for row in range(count):
            outputs[row] += step * changes[row]
            largest = max(largest, abs(changes[row]))
        if not crossings or largest < 1e-3:
            return


@float_kernel
def _update_sums(
    rows: Floats, signs: Floats, outputs: Floats, is_summed: Mask, scatter: Floats, moment: Floats
) -> None:
    """Add the rows that have entered the margin, and take away those that have left."""
    count, size = rows.shape
    plain, signed = np.empty((ROWS_PER_UPDATE, size)), np.empty((ROWS_PER_UPDATE, size))
    held = 0
    for row in range(count):
        is_inside = signs[row] * outputs[row] < 1
        if is_inside != is_summed[row]:
            is_summed[row], way = is_inside, 1.0 if is_inside else -1.0
            for index in range(size):
                plain[held, index], signed[held, index] = rows[row, index], way * rows[row, index]
                moment[index] += way * signs[row] * rows[row, index]
            held += 1
        if held == ROWS_PER_UPDATE or (held and row == count - 1):
            change = np.dot(plain[:held].T, signed[:held])
            for first in range(size):
                for second in range(first + 1):
                    scatter[first, second] += change[first, second]
            held = 0


@float_kernel
def _fit_in_rows(
    rows: Floats, products: Floats, signs: Floats, ridge: float, inside: Ints
) -> Floats:
    system, shares = np.empty((len(inside), len(inside))), np.empty(len(inside))
    for first, row in enumerate(inside):
        shares[first] = signs[row]
        for second in range(first + 1):
            system[first, second] = products[row, inside[second]]
    _solve(system, ridge, shares)
    weights = np.zeros(rows.shape[1])
    for first, row in enumerate(inside):
        for index in range(len(weights)):
            weights[index] += shares[first] * rows[row, index]
    return weights


@float_kernel
def _line_search(
    signs: Floats,
    outputs: Floats,
    changes: Floats,
    ridge: float,
    weights: Floats,
    direction: Floats,
) -> float:
    """Newton's method on the slope along the direction, which is piecewise linear."""
    along, length = 0.0, 0.0
    for index in range(len(weights)):
        along += ridge * weights[index] * direction[index]
        length += ridge * direction[index] ** 2
    step, least, most = 1.0, 0.0, 1e9
    for _ in range(30):
        slope, curvature = along + step * length, length
        for row in range(len(signs)):
            output = outputs[row] + step * changes[row]
            change = changes[row] if signs[row] * output < 1 else 0.0
            slope += (output - signs[row]) * change
            curvature += change * change
        least, most = (least, step) if slope > 0 else (step, most)
        following = step - slope / curvature
        if abs(following - step) < 0.02 * step:
            return following
        step = following if least < following < most else (least + most) / 2
    return step


@float_kernel
def reconstruct_scores(gram: Floats, targets: Floats, penalty: float) -> tuple[Floats, float]:
    """Minimise `αᵀ gram α − 2 targetᵀ α + penalty × Σ exp(2α)` for each row of `targets`.

    Also gives the mean number of Newton steps.
    """
    count, size = targets.shape
    scores = np.zeros((count, size))
    system, direction, pushes = np.empty((size, size)), np.empty(size), np.empty(size)
    steps = 0
    for row in range(count):
        alpha = scores[row]
        for _ in range(MAX_STEPS):
            steps += 1
            for first in range(size):
                pushes[first] = penalty * np.exp(min(2 * alpha[first], LARGEST_EXPONENT))
                slope = pushes[first] - targets[row, first]
                for second in range(size):
                    slope += gram[first, second] * alpha[second]
                    system[first, second] = gram[first, second]
                system[first, first] += 2 * pushes[first]
                direction[first] = -slope
            _solve(system, 0.0, direction)
            # Shorten a step that would raise an exponential by more than its model allows for.
            step, largest = 1.0, 0.0
            for index in range(size):
                largest = max(largest, abs(direction[index]))
                if penalty > 0 and direction[index] > 0.5:
                    slack = max(np.log(gram[index, index] / max(pushes[index], 1e-300)) / 2, 0.0)
                    step = min(step, (slack + 0.5) / direction[index])
            for index in range(size):
                alpha[index] += step * direction[index]
            if penalty == 0 or largest < 1e-4:
                break
    return scores, steps / count


@float_kernel
def _solve(system: Floats, ridge: float, vector: Floats) -> None:
    """Solve `(system + ridge × I) x = vector` in place, from the lower triangle, by Cholesky."""
    size = len(vector)
    for first in range(size):
        own = system[first]
        for second in range(first + 1):
            other, total = system[second], own[second]
            for index in range(np.uint64(second)):
                total -= own[index] * other[index]
            # The diagonal keeps its reciprocal.
            own[second] = (
                total * other[second] if second < first else max(total + ridge, 1e-12) ** -0.5
            )
        total = vector[first]
        for index in range(np.uint64(first)):
            total -= own[index] * vector[index]
        vector[first] = total * own[first]
    for first in range(size - 1, -1, -1):
        solved = vector[first] = vector[first] * system[first, first]
        for index in range(np.uint64(first)):
            vector[index] -= system[first, index] * solved
