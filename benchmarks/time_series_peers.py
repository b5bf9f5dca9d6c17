"""The peers for windows, in floats and with no limit on size. Each takes arrays as aeon does."""

import librosa
import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from scipy.stats import kurtosis, skew
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

N_TREES = 500
MAX_FFT_BANDS = 64
MFCC_SEGMENTS = 8
N_MELS = 26
DYNAMIC_RANGE_DB = 45
WORD_RANGE_DB = 15


def minirocket(audio_rate_hz=None):
    """Sound is given to it as MFCCs, on which it does far better than on samples."""
    classifier = MiniRocketClassifier(n_jobs=-1, random_state=0)
    if audio_rate_hz is None:
        return classifier
    return make_pipeline(FunctionTransformer(lambda X: mfccs(X, audio_rate_hz)), classifier)


def forest(audio_rate_hz=None):
    def features(X):
        if audio_rate_hz is None:
            return summaries_and_fft(X)
        return np.array([pooled(frames) for frames in mfccs(X, audio_rate_hz)])

    classifier = RandomForestClassifier(N_TREES, n_jobs=-1, random_state=0)
    return make_pipeline(FunctionTransformer(features), classifier)


def summaries_and_fft(X):
    centred = X - X.mean(axis=2, keepdims=True)
    columns = [X.mean(axis=2), X.std(axis=2), *np.percentile(X, [0, 25, 50, 75, 100], axis=2)]
    columns += [skew(X, axis=2), kurtosis(X, axis=2), np.abs(np.diff(X)).mean(axis=2)]
    columns.append(np.diff(centred > 0).mean(axis=2))
    standard = centred / (X.std(axis=2, keepdims=True) + 1e-9)
    columns += [np.mean(standard * np.roll(standard, step, axis=1), axis=2) for step in (1, 2)]
    spectrum = np.abs(np.fft.rfft(centred * np.hanning(X.shape[2])))[:, :, 1:]
    bands = np.array_split(spectrum, min(MAX_FFT_BANDS, spectrum.shape[2]), axis=2)
    columns += [band.mean(axis=2) for band in bands]
    return np.nan_to_num(np.hstack(columns))


def mfccs(X, rate_hz):
    """Return (cases, coefficients, frames), of mel bands within a range below each clip's peak."""
    options = {"sr": rate_hz, "n_mels": N_MELS, "fmin": 100, "n_fft": 256, "hop_length": 128}

    def of_clip(clip):
        power = librosa.feature.melspectrogram(y=clip, **options)
        decibels = librosa.power_to_db(power, ref=np.max, top_db=DYNAMIC_RANGE_DB)
        return librosa.feature.mfcc(S=decibels, n_mfcc=13)

    return np.array([of_clip(clip) for clip in X[:, 0]])


def pooled(frames):
    """Return statistics of the frames that hold the word, and of equal parts of them."""
    loud = np.flatnonzero(frames[0] > frames[0].max() - WORD_RANGE_DB * N_MELS**0.5)
    word = frames[:, loud[0] : loud[-1] + 1]
    stretched = word[:, np.arange(4 * MFCC_SEGMENTS) * word.shape[1] // (4 * MFCC_SEGMENTS)]
    segments = stretched.reshape(len(word), MFCC_SEGMENTS, -1).mean(axis=2)
    mean = word.mean(axis=1, keepdims=True)
    spreads = [word.std(axis=1), np.diff(stretched).std(axis=1)]
    return np.concatenate([segments.ravel(), (segments - mean).ravel(), *spreads])
