"""Runs an exported model with NumPy and ONNX Runtime alone.

python run_onnx.py MODEL.onnx RECORDING.npz PICTURE.npy
"""

import json
import sys

import numpy as np
import onnxruntime


def pictures(model_file, x, y, t, p, width, height):
    """Yields a (height, width) picture in [0, 1] after each window. `t` is in microseconds."""
    session = onnxruntime.InferenceSession(model_file)
    about = json.loads(session.get_modelmeta().custom_metadata_map["e2vid"])
    state = {}
    for given in session.get_inputs()[5:]:
        finer = about["cell"] // about.get("strides", {}).get(given.name, about["cell"])
        cells = (-(-side // about["cell"]) for side in (height, width))
        sides = (count * finer + 2 * about["border"] for count in cells)
        shape = [size if isinstance(size, int) else next(sides) for size in given.shape]
        state[given.name] = np.zeros(shape, np.int64 if "int64" in given.type else np.float32)

    sensor = np.empty((height, width, 0), np.float32)
    rule = about["settings"]["window_rule"]
    if about["architecture"] == "pyramid":  # whose duration is for a megapixel
        rule["min_duration_us"] = round(rule["min_duration_us"] * (width * height / 1e6) ** 0.5)
    for window in windows(t, width * height, **rule):
        events = {k: v[window].astype(np.int64) for k, v in zip("xytp", (x, y, t, p), strict=True)}
        picture, *values = session.run(None, {**events, "sensor": sensor, **state})
        state = dict(zip(state, values, strict=True))
        yield picture


def windows(t, pixels, events_per_pixel, min_duration_us, max_events_per_pixel):
    least, start = max(1, round(events_per_pixel * pixels)), 0
    while start < len(t):
        long_enough = np.searchsorted(t, t[start] + min_duration_us) + 1 - start
        length = max(least, min(long_enough, round(max_events_per_pixel * pixels)))
        yield slice(start, start + length)
        start += length


if __name__ == "__main__":
    model_file, recording, output = sys.argv[1:]
    with np.load(recording) as file:
        columns, size = [file[key] for key in "xytp"], (int(file["width"]), int(file["height"]))
    for picture in pictures(model_file, *columns, *size):
        last = picture
    np.save(output, last)
