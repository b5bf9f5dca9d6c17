"""The noise search, TAN inference and the `tune` command, each beside its peers.

It needs `har` and `dsads`. Only times are compared, so there are no test rows.

- The paper's search, on one thread: our greedy descent over 37 channels, with its counting, beside
  `CategoricalNB.predict` on each of the same candidates, whose tables it is given for free.
- A TAN's posterior for one noisy row, on one thread, beside pyAgrum and pgmpy on the same network.
  Each keeps one inference engine for all rows.
- The whole `tune --method paper` command at the size of the paper's largest set, beside one descent
  in NumPy: as most would write it, and tuned. Those read, select, test and report nothing.

Our descent and the peers' train on four fifths of the rows, and score the other fifth.
"""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyagrum as gum
from baselines import ADC_CODES
from sets import fold_counts, selected_channels
from sklearn.naive_bayes import CategoricalNB
from threadpoolctl import threadpool_limits
from timing import best_of, compare, run_command

from nearsense import Dataset, NoisyBayesClassifier, load
from nearsense.hardware.ladder import OFF
from nearsense.learners.structure import ROOT

TAN_LEVEL = 0.03
# The paper's largest set.
LARGE_ROWS = 312_000
LARGE_CHANNELS = 23
LARGE_CLASSES = 11
JITTER = 0.01


def one_fold_counts(dataset, hardware="esann2018"):
    return fold_counts(dataset, [np.arange(0, len(dataset), 5)], hardware)


def our_search(dataset):
    counts = one_fold_counts(dataset)
    return counts.descend(counts.learner, np.arange(len(dataset.channels)))


def log_tables(counts):
    """Return log P(reading | class), of shape (levels, channels, bins, classes)."""
    channels = np.arange(counts.ladders.channel_count)
    level_indices = range(counts.ladders.n_levels + 1)
    likelihoods = np.array([counts.likelihoods(index, channels) for index in level_indices])
    return np.log(likelihoods.mT @ counts.networks[0].probabilities)


def categorical_nb_search(counts, path):
    """Score every candidate on our path with `CategoricalNB.predict`, its tables swapped in."""
    rows = counts.noisy_rows
    tables = log_tables(counts).mT.copy()
    training = counts.data.dataset
    peer = CategoricalNB(min_categories=ADC_CODES)
    peer.fit(counts.binning.bins_of(training.X).T, training.class_index)
    for step in path:
        noisier = counts.ladders.noisier(step.level_indices)
        for channel in np.flatnonzero(step.level_indices != OFF):
            level_indices = step.level_indices.copy()
            level_indices[channel] = noisier[channel]
            on = np.flatnonzero(level_indices != OFF)
            if len(on):
                peer.feature_log_prob_ = [tables[level_indices[index], index] for index in on]
                peer.n_features_in_ = len(on)
                np.mean(peer.predict(rows.bins[level_indices[on], on].T) == rows.class_index)


def numpy_search(counts):
    """Descend on summed scores: a subtraction, an addition and an argmax for each candidate."""
    ladders = counts.ladders
    rows = counts.noisy_rows
    tables = log_tables(counts).astype(np.float32)

    def term(channel, level_index):
        return tables[level_index, channel].take(rows.bins[level_index, channel], axis=0)

    def count_right(scores):
        return np.count_nonzero(scores.argmax(axis=1) == rows.class_index)

    level_indices = ladders.uniform(0)
    terms = [term(channel, 0) for channel in range(ladders.channel_count)]
    scores = np.log(counts.networks[0].priors).astype(np.float32) + sum(terms)
    while len(on := np.flatnonzero(level_indices != OFF)):
        noisier = ladders.noisier(level_indices)
        savings = ladders.savings(level_indices, noisier)
        n_right = count_right(scores)
        losses = {}
        for channel in on:
            trial = scores - terms[channel] + term(channel, noisier[channel])
            losses[channel] = (n_right - count_right(trial)) / savings[channel]
        channel = min(losses, key=losses.get)
        level_indices[channel] = noisier[channel]
        scores -= terms[channel]
        terms[channel] = term(channel, noisier[channel])
        scores += terms[channel]


def tuned_numpy_search(counts):
    """Descend with classes first in memory, no argmax, and each candidate's change cached."""
    ladders = counts.ladders
    rows = counts.noisy_rows
    tables = log_tables(counts).astype(np.float32).mT.copy()

    def term(channel, level_index):
        return tables[level_index, channel].take(rows.bins[level_index, channel], axis=1)

    channels = range(ladders.channel_count)
    level_indices = ladders.uniform(0)
    noisier = ladders.noisier(level_indices)
    priors = np.log(counts.networks[0].priors).astype(np.float32)
    scores = priors[:, None] + sum(term(channel, 0) for channel in channels)
    changes = {channel: term(channel, 1) - term(channel, 0) for channel in channels}
    n_rows = scores.shape[1]
    true_cells = rows.class_index * n_rows + np.arange(n_rows)
    trial = np.empty_like(scores)

    def count_right(scores):
        return np.count_nonzero(scores.take(true_cells) >= scores.max(axis=0))

    while changes:
        savings = ladders.savings(level_indices, noisier)
        n_right = count_right(scores)
        losses = {}
        for channel, change in changes.items():
            np.add(scores, change, out=trial)
            losses[channel] = (n_right - count_right(trial)) / savings[channel]
        channel = min(losses, key=losses.get)
        scores += changes.pop(channel)
        level_index = noisier[channel]
        level_indices[channel] = level_index
        noisier = ladders.noisier(level_indices)
        if level_index != OFF:
            changes[channel] = term(channel, noisier[channel]) - term(channel, level_index)


def pyagrum_posterior(tree, likelihoods):
    """Return a function from one row's bins to the probabilities of the classes."""
    network = gum.BayesNet()
    network.add("class", len(tree.priors))
    network.cpt("class")[:] = tree.priors
    for node, parent in enumerate(tree.parents):
        probabilities = tree.probabilities[node]
        network.add(f"clean{node}", ADC_CODES)
        if parent == ROOT:
            probabilities = probabilities[:, 0].copy()
        else:
            network.addArc(f"clean{parent}", f"clean{node}")
        network.addArc("class", f"clean{node}")
        network.cpt(f"clean{node}")[:] = probabilities
    # Soft evidence on the clean nodes, and one junction tree for all rows, is its fastest way.
    engine = gum.LazyPropagation(network)
    engine.setNumberOfThreads(1)
    engine.addTarget("class")

    def posterior(bins):
        evidence = {
            f"clean{node}": likelihoods[channel, :, bins[channel]].tolist()
            for node, channel in enumerate(tree.channels)
        }
        engine.updateEvidence(evidence)
        return engine.posterior("class").toarray()

    return posterior


def pgmpy_posterior(tree, likelihoods):
    """Return a function from one row's bins to the probabilities of the classes."""
    with warnings.catch_warnings(action="ignore"):
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.inference import VariableElimination
        from pgmpy.models import DiscreteBayesianNetwork
    network = DiscreteBayesianNetwork()
    n_classes = len(tree.priors)
    tables = [TabularCPD("class", n_classes, tree.priors[:, None])]
    for node, parent in enumerate(tree.parents):
        clean = f"clean{node}"
        read = f"read{node}"
        probabilities = tree.probabilities[node]
        sizes = {"class": n_classes}
        if parent == ROOT:
            probabilities = probabilities[:, 0]
        else:
            sizes[f"clean{parent}"] = ADC_CODES
        network.add_edges_from([(name, clean) for name in sizes])
        network.add_edge(clean, read)
        values = probabilities.reshape(-1, ADC_CODES).T
        noise = likelihoods[tree.channels[node]].T
        tables.append(TabularCPD(clean, ADC_CODES, values, list(sizes), list(sizes.values())))
        tables.append(TabularCPD(read, ADC_CODES, noise, [clean], [ADC_CODES]))
    network.add_cpds(*tables)
    engine = VariableElimination(network)

    def posterior(bins):
        evidence = {f"read{node}": int(bins[channel]) for node, channel in enumerate(tree.channels)}
        return engine.query(["class"], evidence, show_progress=False).values

    return posterior


def papers_largest_size():
    """Return that many rows, channels and classes of dsads, repeated with a little jitter."""
    dsads = load("dsads")
    rows = np.sort(np.resize(np.flatnonzero(dsads.class_index < LARGE_CLASSES), LARGE_ROWS))
    gains = np.random.default_rng(0).normal(1, JITTER, (LARGE_ROWS, LARGE_CHANNELS))
    return Dataset.from_arrays(dsads.X[rows, :LARGE_CHANNELS] * gains, dsads.y[rows])


def compare_searches(har):
    ours_s, path = best_of(partial(our_search, har), 5)
    peer_s, _ = best_of(partial(categorical_nb_search, one_fold_counts(har), path), 1)
    n_candidates = sum(np.count_nonzero(step.level_indices != OFF) for step in path)
    note = f"{n_candidates:,} candidates"
    compare("The paper's search", "a fold of har-37", ours_s, "CategoricalNB", peer_s, note)


def compare_posteriors(har):
    model = NoisyBayesClassifier(TAN_LEVEL, network="tan").fit(har.X, har.y)
    ours_s, ours = best_of(partial(model.predict_proba, har.X))
    head = model.classifier_.head
    peers = [("pyAgrum", pyagrum_posterior, 500), ("pgmpy", pgmpy_posterior, 100)]
    for name, make_posterior, n_rows in peers:
        posterior = make_posterior(head.network, head.likelihoods)
        bins = model.classifier_.binning.bins_of(har.X[:n_rows])
        peer_s, theirs = best_of(partial(np.apply_along_axis, posterior, 1, bins.T), 2)
        note = f"posteriors differ by {np.abs(theirs - ours[:n_rows]).max():.0e}"
        compare("TAN posterior", "a row of har-37", ours_s / len(har), name, peer_s / n_rows, note)


def compare_commands(large):
    counts = one_fold_counts(large, "generic")
    peers = {
        "incremental NumPy, search alone": best_of(partial(numpy_search, counts))[0],
        "the same, tuned for memory layout": best_of(partial(tuned_numpy_search, counts))[0],
    }
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "large.csv")
        frame = pl.DataFrame(large.X, schema=large.channels).with_columns(label=large.y)
        frame.write_csv(table, float_precision=5)
        arrays = Path(folder, "large.npz")
        np.savez(arrays, X=large.X, y=large.y)
        for path in (table, arrays):
            arguments = ("tune", path, "-o", Path(folder, "run"), "--method", "paper")
            ours_s, peak_mb = best_of(partial(run_command, *arguments))
            size = f"{len(large):,} rows, {path.suffix}"
            for peer, peer_s in peers.items():
                compare("`tune --method paper`", size, ours_s, peer, peer_s, f"{peak_mb:.0f} MB")


def main():
    har = load("har")
    har = har.select(selected_channels(one_fold_counts(har)))
    with threadpool_limits(1):
        compare_searches(har)
        compare_posteriors(har)
    compare_commands(papers_largest_size())
