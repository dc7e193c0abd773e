"""The paper's Fig. 2 and Fig. 5, on simulated clips."""

from collections.abc import Mapping
from dataclasses import replace

from matplotlib.figure import Figure

from e2vid.evaluation.compare import evaluate
from e2vid.evaluation.methods import Model
from e2vid.evaluation.suite import CLIPS, SuiteClip
from e2vid.reconstruction.video import Video

# Brightness, noise events for each pixel and second, and the pixels' bandwidth in Hz.
LIGHTS = {"day": (1.0, 0.2, 3000), "dusk": (0.5, 1.5, 1000), "night": (0.2, 5.0, 300)}


def lighting(models: Mapping[str, Model], frames: int = 40) -> Figure:
    """One scene by day, at dusk and at night: the truth, and each model's last picture."""
    figure = Figure((9, 2.4 * (len(models) + 1)), layout="constrained")
    columns, day = figure.subplots(len(models) + 1, len(LIGHTS)).T, CLIPS["day"]
    for column, (light, (gain, noise_hz, bandwidth_hz)) in zip(
        columns, LIGHTS.items(), strict=True
    ):
        clip = replace(
            day,
            moving_frames=frames,
            warm_up=0,
            scene=replace(day.scene, gain=(gain, gain)),
            sensor=replace(day.sensor, bandwidth_hz=(bandwidth_hz, bandwidth_hz)),
            noise=replace(day.noise, rate_hz=(noise_hz, noise_hz)),
        )
        *_, truth = (recording := SuiteClip(light, clip)).frames()
        pictures = {"truth": truth.image}
        for name, model in models.items():
            ((_, pictures[name]),) = Video(recording, model, times_us=[truth.t_us], tone="none")
        for axes, (name, picture) in zip(column, pictures.items(), strict=True):
            axes.imshow(picture, "gray", vmin=0, vmax=255)
            axes.set_title(f"{light}: {name}", parse_math=False)
            axes.set_axis_off()
    return figure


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
