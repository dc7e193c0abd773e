"""Light that changes while the scene does not: mains flicker and flashes."""

from dataclasses import dataclass

import numpy as np

from e2vid.simulation.sampling import Range, log_uniform

FLICKER_FRAME_US = 1250  # eight frames in a period of 100 Hz


@dataclass(frozen=True)
class LightSettings:
    """The sensor sees these changes, and the true frames do not.

    Attributes:
        flicker_share: scenes whose light swings at 100 or 120 Hz.
        flicker: the swing's amplitude, as a share of the light.
        flash_share: scenes with flashes.
        flash_gain: how many times as bright a flash makes the scene.
        flash_every_px: the typical motion between flashes.
    """

    flicker_share: float = 0.0
    flicker: Range = (0.05, 0.35)
    flash_share: float = 0.0
    flash_gain: Range = (1.3, 5.0)
    flash_every_px: Range = (15.0, 60.0)


@dataclass(frozen=True)
class Light:
    flicker: float = 0.0
    flicker_hz: float = 100.0
    flash_gain: float = 1.0
    flash_every_us: float = 700_000
    flash_us: float = 10_000

    @classmethod
    def random(cls, rng: np.random.Generator, settings: LightSettings, speed: float) -> Light:
        """For a scene that moves by `speed` pixels a second."""
        if settings.flicker_share and rng.random() < settings.flicker_share:
            return cls(log_uniform(rng, settings.flicker), float(rng.choice([100, 120])))
        if settings.flash_share and rng.random() < settings.flash_share:
            every_us = 1e6 * log_uniform(rng, settings.flash_every_px) / speed
            gain, share = log_uniform(rng, settings.flash_gain), log_uniform(rng, (0.02, 0.1))
            return cls(flash_gain=gain, flash_every_us=every_us, flash_us=share * every_us)
        return cls()

    def on(self, frames: np.ndarray, times_us: np.ndarray) -> np.ndarray:
        """`frames` (T, H, W) as they are lit at those times."""
        if self == Light():
            return frames
        gain = 1 + self.flicker * np.sin(2e-6 * np.pi * self.flicker_hz * times_us)
        flashing = times_us % self.flash_every_us >= self.flash_every_us - self.flash_us
        gain[flashing] *= self.flash_gain
        return frames * gain.astype(np.float32)[:, None, None]
