"""The noise search, TAN inference and the `tune` command, each beside its peer.

It needs `har` and `dsads`.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pyagrum as gum
from sklearn.naive_bayes import CategoricalNB
from threadpoolctl import threadpool_limits
from timing import best_of, compare, run_command

from nearsense import Dataset, NoisyBayesClassifier, load
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.papers.noise import holding_out
from nearsense.search.bayes import NaiveStudy


def one_fold_study(dataset, hardware="esann2018"):
    """The paper's set-up: train on four fifths of the rows, and search on the other fifth."""
    validation = holding_out([np.arange(0, len(dataset), 5)], len(dataset))
    return NaiveStudy(dataset, validation, Ladders.read(hardware, dataset.channels), False, 0)


def our_search(dataset):
    return one_fold_study(dataset).family(np.arange(len(dataset.channels))).descend()


def categorical_nb_search(study, path):
    """Score every candidate on our path with `CategoricalNB.predict`, its tables swapped in."""
    ladders, rows, network = study.ladders, study.noisy_rows, study.independent[0]
    channels = np.arange(ladders.channel_count)
    tables = [
        np.log(study.likelihoods(level_index, channels).mT @ network.chances).mT.copy()
        for level_index in range(ladders.levels.shape[1])
    ]
    peer = CategoricalNB(min_categories=32).fit(study.clean_bins.T, study.training.class_index)
    for step in path:
        noisier = ladders.noisier(step.level_indices)
        for channel in np.flatnonzero(step.level_indices != OFF):
            level_indices = np.where(channels == channel, noisier, step.level_indices)
            on = np.flatnonzero(level_indices != OFF)
            if len(on):
                peer.feature_log_prob_ = [tables[level_indices[index]][index] for index in on]
                peer.n_features_in_ = len(on)
                np.mean(peer.predict(rows.bins[level_indices[on], on].T) == rows.class_index)


def numpy_search(study):
    """The greedy search on summed scores: a subtraction, an addition and an argmax a candidate."""
    ladders, rows, network = study.ladders, study.noisy_rows, study.independent[0]
    channels = np.arange(ladders.channel_count)
    tables = [
        np.log(study.likelihoods(level_index, channels).mT @ network.chances).astype(np.float32)
        for level_index in range(ladders.levels.shape[1])
    ]

    def term(channel, level_index):
        return tables[level_index][channel].take(rows.bins[level_index, channel], axis=0)

    def right(values):
        return np.count_nonzero(values.argmax(axis=1) == rows.class_index)

    level_indices = ladders.uniform(0)
    terms = [term(channel, 0) for channel in channels]
    scores = np.log(network.priors).astype(np.float32) + sum(terms)
    while len(on := np.flatnonzero(level_indices != OFF)):
        noisier = ladders.noisier(level_indices)
        now, saved = right(scores), ladders.savings(level_indices, noisier)
        costs = {c: (now - right(scores - terms[c] + term(c, noisier[c]))) / saved[c] for c in on}
        channel = min(costs, key=costs.get)
        level_indices[channel], scores = noisier[channel], scores - terms[channel]
        terms[channel] = term(channel, level_indices[channel])
        scores += terms[channel]


def tuned_numpy_search(study):
    """The same with classes first in memory, no argmax, and each candidate's change cached."""
    ladders, rows, network = study.ladders, study.noisy_rows, study.independent[0]

    def term(channel, level_index):
        likelihood = study.likelihoods(level_index, np.array([channel]))[0]
        table = np.log(likelihood.T @ network.chances[channel]).astype(np.float32)
        return table.T.take(rows.bins[level_index, channel], axis=1)

    level_indices = ladders.uniform(0)
    noisier = ladders.noisier(level_indices)
    scores = np.log(network.priors).astype(np.float32)[:, None] + sum(
        term(channel, 0) for channel in range(len(level_indices))
    )
    changes = {
        channel: term(channel, 1) - term(channel, 0) for channel in range(len(level_indices))
    }
    true_cells = rows.class_index * scores.shape[1] + np.arange(scores.shape[1])
    trial = np.empty_like(scores)

    def right(values):
        return np.count_nonzero(values.take(true_cells) >= values.max(axis=0))

    while changes:
        now, saved = right(scores), ladders.savings(level_indices, noisier)
        costs = {c: (now - right(np.add(scores, changes[c], trial))) / saved[c] for c in changes}
        channel = min(costs, key=costs.get)
        scores += changes.pop(channel)
        level_indices[channel] = noisier[channel]
        noisier = ladders.noisier(level_indices)
        if level_indices[channel] != OFF:
            changes[channel] = term(channel, noisier[channel]) - term(
                channel, level_indices[channel]
            )


def pyagrum_posteriors(model, bins):
    tree, network = model.network_, gum.BayesNet()
    network.add("class", len(tree.priors))
    network.cpt("class")[:] = tree.priors
    for node, (parent, chances) in enumerate(zip(tree.parents, tree.chances, strict=True)):
        network.add(f"n{node}", 32)
        if parent >= 0:
            network.addArc(f"n{parent}", f"n{node}")
        network.addArc("class", f"n{node}")
        network.cpt(f"n{node}")[:] = chances if parent >= 0 else chances[:, 0].copy()
    # Soft evidence on the clean nodes, and one junction tree for all rows, is its fastest way.
    engine = gum.LazyPropagation(network)
    engine.setNumberOfThreads(1)
    engine.addTarget("class")

    def run():
        posteriors = []
        for row in bins.T:
            likelihoods = (model.likelihoods_[c, :, row[c]].tolist() for c in tree.channels)
            engine.updateEvidence({f"n{node}": soft for node, soft in enumerate(likelihoods)})
            posteriors.append(engine.posterior("class").toarray())
        return np.array(posteriors)

    return run


def pgmpy_posteriors(model, bins):
    with warnings.catch_warnings(action="ignore"):
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.inference import VariableElimination
        from pgmpy.models import DiscreteBayesianNetwork
    tree, network = model.network_, DiscreteBayesianNetwork()
    classes = len(tree.priors)
    tables = [TabularCPD("class", classes, tree.priors[:, None])]
    for node, (parent, chances) in enumerate(zip(tree.parents, tree.chances, strict=True)):
        above = {"class": classes} | ({f"n{parent}": 32} if parent >= 0 else {})
        values = (chances if parent >= 0 else chances[:, 0]).reshape(-1, 32).T
        noise = model.likelihoods_[tree.channels[node]].T
        network.add_edges_from([*((name, f"n{node}") for name in above), (f"n{node}", f"r{node}")])
        tables.append(TabularCPD(f"n{node}", 32, values, list(above), list(above.values())))
        tables.append(TabularCPD(f"r{node}", 32, noise, [f"n{node}"], [32]))
    network.add_cpds(*tables)
    engine = VariableElimination(network)

    def query(row):
        evidence = {f"r{node}": int(row[channel]) for node, channel in enumerate(tree.channels)}
        return engine.query(["class"], evidence, show_progress=False).values

    return lambda: np.array([query(row) for row in bins.T])


def papers_largest_size():
    """312,000 rows of 23 channels and 11 classes: dsads, repeated with a little jitter."""
    dsads = load("dsads")
    rows = np.sort(np.resize(np.flatnonzero(dsads.class_index < 11), 312_000))
    X = dsads.X[rows, :23] * np.random.default_rng(0).normal(1, 0.01, (len(rows), 23))
    return Dataset.from_arrays(X, dsads.y[rows])


def main():
    har = load("har")
    selected = one_fold_study(har).select(37)[-1].level_indices != OFF
    har = har.select(np.array(har.channels)[selected].tolist())
    with threadpool_limits(1):
        ours_s, path = best_of(lambda: our_search(har), 5)
        study = one_fold_study(har)
        peer_s, _ = best_of(lambda: categorical_nb_search(study, path), 1)
        candidates = sum(np.count_nonzero(step.level_indices != OFF) for step in path)
        note = f"{candidates:,} candidates"
        compare("The paper's search", "a fold of har-37", ours_s, "CategoricalNB", peer_s, note)

        model = NoisyBayesClassifier(0.03, network="tan").fit(har.X, har.y)
        ours_s, ours = best_of(lambda: model.predict_proba(har.X))
        for name, peer, rows in [
            ("pyAgrum", pyagrum_posteriors, 500),
            ("pgmpy", pgmpy_posteriors, 100),
        ]:
            peer_s, theirs = best_of(peer(model, model.binning_.bins_of(har.X[:rows])), 2)
            note = f"posteriors differ by {np.abs(theirs - ours[:rows]).max():.0e}"
            compare(
                "TAN posterior", "a row of har-37", ours_s / len(har), name, peer_s / rows, note
            )

    large = papers_largest_size()
    study = one_fold_study(large, "generic")
    peers = {
        "incremental NumPy, search alone": best_of(lambda: numpy_search(study))[0],
        "the same, tuned for memory layout": best_of(lambda: tuned_numpy_search(study))[0],
    }
    with tempfile.TemporaryDirectory() as folder:
        table, arrays = Path(folder, "large.csv"), Path(folder, "large.npz")
        frame = pl.DataFrame(large.X, schema=large.channels).with_columns(label=large.y)
        frame.write_csv(table, float_precision=5)
        np.savez(arrays, X=large.X, y=large.y)
        for data in (table, arrays):
            arguments = ("tune", data, "-o", Path(folder, "run"), "--method", "paper")
            ours_s, peak_mb = best_of(lambda arguments=arguments: run_command(*arguments))
            job, size = "`tune --method paper`", f"312,000 rows, {data.suffix}"
            for peer, peer_s in peers.items():
                compare(job, size, ours_s, peer, peer_s, f"{peak_mb:.0f} MB")
