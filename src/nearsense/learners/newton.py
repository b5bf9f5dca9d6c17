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
MIN_ROWS_TO_WARM_START = 2000
WARM_STRIDE = 6
# Limits on the rows for which all pairwise products are worth computing.
MAX_PRODUCT_ROWS = 1024
MAX_PRODUCT_ROWS_PER_WEIGHT = 4
OUTPUT_TOLERANCE = 1e-3
MAX_LINE_SEARCH_STEPS = 30
MAX_STEP_LENGTH = 1e9
STEP_LENGTH_TOLERANCE = 0.02
MAX_EXPONENT = 100.0
SAFE_SCORE_RISE = 0.5
SCORE_TOLERANCE = 1e-4
MIN_PIVOT = 1e-12
TINY = 1e-300


def fit_squared_hinge(rows: Floats, class_index: Ints, classes: int, cost: float) -> Floats:
    """Return the one-vs-all weights that minimise `‖w‖² / 2 + cost × Σ max(0, 1 − y w·x)²`."""
    count, size = rows.shape
    if count > ROWS_TO_WARM_START * size and count > MIN_ROWS_TO_WARM_START:
        sample = np.random.default_rng(0).random(count) < 1 / WARM_STRIDE
        weights = fit_squared_hinge(rows[sample], class_index[sample], classes, cost)
    else:
        weights = np.zeros((classes, size))
    # With few rows, a system in the rows inside the margin is smaller than one in the weights.
    max_rows = min(MAX_PRODUCT_ROWS_PER_WEIGHT * size, max(size, MAX_PRODUCT_ROWS))
    products = rows @ rows.T if count <= max_rows else np.empty((0, 0))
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
        step = 1.0
        if crossings:
            step = _line_search(signs, outputs, changes, ridge, weights, direction)
        max_change = 0.0
        for index in range(size):
            weights[index] += step * direction[index]
        for row in range(count):
            outputs[row] += step * changes[row]
            max_change = max(max_change, abs(changes[row]))
        if not crossings or max_change < OUTPUT_TOLERANCE:
            return


@float_kernel
def _update_sums(
    rows: Floats, signs: Floats, outputs: Floats, is_summed: Mask, scatter: Floats, moment: Floats
) -> None:
    """Add the rows that have entered the margin, and take away those that have left."""
    count, size = rows.shape
    plain = np.empty((ROWS_PER_UPDATE, size))
    signed = np.empty((ROWS_PER_UPDATE, size))
    buffered = 0
    for row in range(count):
        is_inside = signs[row] * outputs[row] < 1
        if is_inside != is_summed[row]:
            is_summed[row] = is_inside
            entry_sign = 1.0 if is_inside else -1.0
            for index in range(size):
                plain[buffered, index] = rows[row, index]
                signed[buffered, index] = entry_sign * rows[row, index]
                moment[index] += entry_sign * signs[row] * rows[row, index]
            buffered += 1
        if buffered == ROWS_PER_UPDATE or (buffered and row == count - 1):
            change = np.dot(plain[:buffered].T, signed[:buffered])
            for first in range(size):
                for second in range(first + 1):
                    scatter[first, second] += change[first, second]
            buffered = 0


@float_kernel
def _fit_in_rows(
    rows: Floats, products: Floats, signs: Floats, ridge: float, inside: Ints
) -> Floats:
    """Return the ridge fit of the rows `inside`, solved in its dual form."""
    system = np.empty((len(inside), len(inside)))
    dual = np.empty(len(inside))
    for first, row in enumerate(inside):
        dual[first] = signs[row]
        for second in range(first + 1):
            system[first, second] = products[row, inside[second]]
    _solve(system, ridge, dual)
    weights = np.zeros(rows.shape[1])
    for first, row in enumerate(inside):
        for index in range(len(weights)):
            weights[index] += dual[first] * rows[row, index]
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
    """Return the best step, by Newton's method on the piecewise linear slope of the loss."""
    ridge_slope = 0.0
    ridge_curvature = 0.0
    for index in range(len(weights)):
        ridge_slope += ridge * weights[index] * direction[index]
        ridge_curvature += ridge * direction[index] ** 2
    step = 1.0
    lower = 0.0
    upper = MAX_STEP_LENGTH
    for _ in range(MAX_LINE_SEARCH_STEPS):
        slope = ridge_slope + step * ridge_curvature
        curvature = ridge_curvature
        for row in range(len(signs)):
            output = outputs[row] + step * changes[row]
            change = changes[row] if signs[row] * output < 1 else 0.0
            slope += (output - signs[row]) * change
            curvature += change * change
        if slope > 0:
            upper = step
        else:
            lower = step
        next_step = step - slope / curvature
        if abs(next_step - step) < STEP_LENGTH_TOLERANCE * step:
            return next_step
        step = next_step if lower < next_step < upper else (lower + upper) / 2
    return step


@float_kernel
def reconstruct_scores(gram: Floats, targets: Floats, penalty: float) -> tuple[Floats, float]:
    """Minimise `αᵀ gram α − 2 targetᵀ α + penalty × Σ exp(2α)` for each row of `targets`.

    Also returns the mean number of Newton steps.
    """
    count, size = targets.shape
    scores = np.zeros((count, size))
    system = np.empty((size, size))
    direction = np.empty(size)
    penalties = np.empty(size)
    steps = 0
    for row in range(count):
        alpha = scores[row]
        for _ in range(MAX_STEPS):
            steps += 1
            for first in range(size):
                penalties[first] = penalty * np.exp(min(2 * alpha[first], MAX_EXPONENT))
                gradient = penalties[first] - targets[row, first]
                for second in range(size):
                    gradient += gram[first, second] * alpha[second]
                    system[first, second] = gram[first, second]
                system[first, first] += 2 * penalties[first]
                direction[first] = -gradient
            _solve(system, 0.0, direction)
            # Shorten a step that would raise an exponential by more than its model allows for.
            step = 1.0
            max_change = 0.0
            for index in range(size):
                max_change = max(max_change, abs(direction[index]))
                if penalty > 0 and direction[index] > SAFE_SCORE_RISE:
                    ratio = gram[index, index] / max(penalties[index], TINY)
                    slack = max(np.log(ratio) / 2, 0.0)
                    step = min(step, (slack + SAFE_SCORE_RISE) / direction[index])
            for index in range(size):
                alpha[index] += step * direction[index]
            if penalty == 0 or max_change < SCORE_TOLERANCE:
                break
    return scores, steps / count


@float_kernel
def _solve(system: Floats, ridge: float, vector: Floats) -> None:
    """Solve `(system + ridge × I) x = vector` in place, from the lower triangle, by Cholesky."""
    size = len(vector)
    for first in range(size):
        row = system[first]
        for second in range(first + 1):
            other = system[second]
            total = row[second]
            for index in range(np.uint64(second)):
                total -= row[index] * other[index]
            if second < first:
                row[second] = total * other[second]
            else:  # the diagonal keeps its reciprocal
                row[second] = max(total + ridge, MIN_PIVOT) ** -0.5
        total = vector[first]
        for index in range(np.uint64(first)):
            total -= row[index] * vector[index]
        vector[first] = total * row[first]
    for first in range(size - 1, -1, -1):
        solved = vector[first] * system[first, first]
        vector[first] = solved
        for index in range(np.uint64(first)):
            vector[index] -= system[first, index] * solved
