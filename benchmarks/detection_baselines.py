"""Baselines from scikit-learn and PyOD.

Each is fitted on the first 70% of the history, scaled to its range, and smoothed with weight 1/5. The highest score
of the last 30% is the threshold.
"""

from collections.abc import Callable
from importlib import import_module

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.signal import lfilter
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from plantwatch.evaluation.backtest import Backtest
from plantwatch.ingest.history import History
from plantwatch.ingest.table import tabulate

Values = NDArray[np.float64]
Score = Callable[[Values], Values]


def _pca(normal: Values, seed: int) -> Score:
    pca = PCA(0.95, random_state=seed).fit(normal)
    return lambda x: np.linalg.norm(x - pca.inverse_transform(pca.transform(x)), axis=1)


def _k_means(normal: Values, seed: int) -> Score:
    means = KMeans(16, random_state=seed).fit(normal)
    return lambda x: means.transform(x).min(1)


def _isolation_forest(normal: Values, seed: int) -> Score:
    forest = IsolationForest(random_state=seed).fit(normal)
    return lambda x: -forest.score_samples(x)


def _autoencoder(normal: Values, seed: int) -> Score:
    layers = (64, max(normal.shape[1] // 4, 1), 64)
    network = MLPRegressor(hidden_layer_sizes=layers, tol=1e-5, max_iter=1000, random_state=seed).fit(normal, normal)
    return lambda x: np.linalg.norm(x - network.predict(x), axis=1)


def _lstm(normal: Values, seed: int) -> Score:
    """Smaller than PyOD's default, which takes many minutes for each entity on one core."""
    torch.manual_seed(seed)
    lstm = import_module("pyod.models.ts_lstm").LSTMAD(window_size=20, n_layers=1, epochs=5, batch_size=64, lr=3e-3)
    lstm.fit(normal)
    return lambda x: np.sqrt(lstm.decision_function(x))


BASELINES = {
    "pca": _pca,
    "k-means": _k_means,
    "isolation-forest": _isolation_forest,
    "autoencoder": _autoencoder,
    "lstm": _lstm,
}


def fit_baseline(name: str, history: History, seed: int) -> Callable[[History], Backtest]:
    table = tabulate(history)
    scaler = make_pipeline(SimpleImputer(), MinMaxScaler()).fit(table.values)
    cut = int(0.7 * len(table.values))
    score = BASELINES[name](scaler.transform(table.values[:cut]), seed)

    def smoothed(values: Values) -> Values:
        return np.asarray(lfilter([0.2], [1, -0.8], score(scaler.transform(values))))

    threshold = smoothed(table.values[cut:]).max()

    def detect(test: History) -> Backtest:
        ticks = tabulate(test, table.period)
        scores = smoothed(ticks.values) / threshold
        return Backtest(ticks.times, scores, scores > 1, [])

    return detect
