"""The paper's Fig. 2, 3 and 5, on simulated clips."""

from collections.abc import Mapping
from dataclasses import replace

from matplotlib.figure import Figure

from e2vid.evaluation.compare import evaluate
from e2vid.evaluation.methods import Model
from e2vid.evaluation.suite import CLIPS, Clip, SuiteClip
from e2vid.reconstruction.video import Video

# Brightness, noise events for each pixel and second, and the pixels' bandwidth in Hz.
LIGHTS = {"day": (1.0, 0.2, 3000), "dusk": (0.5, 1.5, 1000), "night": (0.2, 5.0, 300)}


def last_pictures(models: Mapping[str, Model], clips: Mapping[str, Clip]) -> Figure:
    """A row for each clip: the truth at its end, and each model's picture."""
    figure = Figure((3 * (len(models) + 1), 2.3 * len(clips)), layout="constrained")
    rows = figure.subplots(len(clips), len(models) + 1, squeeze=False)
    for row, (title, clip) in zip(rows, clips.items(), strict=True):
        *_, truth = (recording := SuiteClip(title, clip)).frames()
        pictures = {"truth": truth.image}
        for name, model in models.items():
            ((_, pictures[name]),) = Video(recording, model, times_us=[truth.t_us])
        for axes, (name, picture) in zip(row, pictures.items(), strict=True):
            axes.imshow(picture, "gray", vmin=0, vmax=255)
            axes.set_title(f"{title}: {name}", parse_math=False)
            axes.set_axis_off()
    return figure


def lighting(models: Mapping[str, Model], frames: int = 40) -> Figure:
    """One scene by day, at dusk and at night."""
    day = replace(CLIPS["day"], moving_frames=frames, warm_up=0)
    clips = {
        light: replace(
            day,
            scene=replace(day.scene, gain=(gain, gain)),
            sensor=replace(day.sensor, bandwidth_hz=(bandwidth_hz, bandwidth_hz)),
            noise=replace(day.noise, rate_hz=(noise_hz, noise_hz)),
        )
        for light, (gain, noise_hz, bandwidth_hz) in LIGHTS.items()
    }
    return last_pictures(models, clips)


def temporal_consistency(models: Mapping[str, Model], data: list[str], every: int = 1) -> Figure:
    """The paper's Eq. 4 on each sequence. Lower is steadier, and a faint picture is steady too."""
    rows = evaluate(data, models, "matched", metrics=["temporal"], every=every)
    figure = Figure((7, 3.5), layout="constrained")
    axes = figure.subplots()
    errors = {name: [row["temporal"] for row in rows if row["model"] == name] for name in models}
    sequences = list(dict.fromkeys(row["sequence"] for row in rows))
    for number, (name, values) in enumerate(errors.items()):
        places = [place + 0.8 * number / len(models) for place in range(len(values))]
        axes.bar(places, values, 0.8 / len(models), align="edge", label=name)
    axes.set_xticks([place + 0.4 for place in range(len(sequences))], sequences)
    axes.set_ylabel("temporal error")
    axes.legend()
    return figure
