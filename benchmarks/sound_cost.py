"""Instructions for a spoken digit on a Cortex-M4, beside CMSIS-DSP's MFCC with an int8 MLP.

Run with `uv run --group bench benchmarks/sound_cost.py`.

Both sides train on four speakers and are tested on two others. Ours are the points of one `tune`
at the peer's rate, and their count includes a call for every sample. The peer
(`cmsis_mfcc.py`) reads the clean clip from a buffer. Each of our points stands beside the peer's
cheapest design that tests within a point of it, or else its most accurate.
"""

import tempfile
import warnings

from cmsis_mfcc import front
from sets import TEST_SPEAKERS, by_subject
from timing import header, row

from nearsense import load, tune, verify

MIN_ACCURACY = 0.6
AS_GOOD_WITHIN = 0.01
# The peer hears no microphone, so ours is given sound far above its noise.
LOUD_DB_SPL = 120


def main():
    warnings.simplefilter("ignore")
    training, test = by_subject(load("spoken-digits"), TEST_SPEAKERS)
    ours = tune(training, test=test, max_ram="8kB", full_scale_db_spl=LOUD_DB_SPL)
    framing = ours.points[0].model.framing
    peers = front(training, test, round(framing.window_s * framing.recorded_hz))
    header(
        "Ours", "Accuracy", "M4 instructions", "CMSIS-DSP", "Accuracy", "M4 instructions", "Ratio"
    )
    for point in ours.points:
        is_slower = point.model.framing.rate_hz < framing.recorded_hz
        if is_slower or point.validation_accuracy < MIN_ACCURACY:
            continue
        with tempfile.TemporaryDirectory() as folder:
            instructions = verify(point.export(folder), "cortex-m4").instructions
        wanted = min(
            point.test_accuracy - AS_GOOD_WITHIN, max(each.test_accuracy for each in peers)
        )
        as_good = [each for each in peers if each.test_accuracy >= wanted]
        peer = min(as_good, key=lambda each: each.instructions)
        frames = point.model.frames
        row(
            f"{point.model.framing.rate_hz:,.0f} Hz, {frames.n_frames} × {frames.block} samples",
            f"{100 * point.test_accuracy:.1f}",
            f"{instructions:,}",
            peer.description,
            f"{100 * peer.test_accuracy:.1f}",
            f"{peer.instructions:,}",
            f"{peer.instructions / instructions:.2f}×",
        )


if __name__ == "__main__":
    main()
