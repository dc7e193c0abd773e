"""H.264 and GIF, through FFmpeg's libraries."""

import os
from contextlib import suppress
from fractions import Fraction
from typing import ClassVar

import av
import cv2
import numpy as np
from PIL import Image

from e2vid.reconstruction.writers.writer import Writer


class Movie(Writer):
    """Frames played at a constant rate."""

    takes_16_bits = False
    container_options: ClassVar[dict[str, str]] = {}
    fastest_fps: ClassVar[int] = 1_000_000
    container_format: ClassVar[str]

    def open(self) -> None:
        self.path.touch(exist_ok=False)
        self._url = f"file:{self.path}"  # or FFmpeg reads "take:2.mp4" as a protocol and an address
        options = dict(self.container_options, flush_packets="1")
        self._container = av.open(self._url, "w", self.container_format, options=options)
        self._stream: av.VideoStream | None = None
        self._sound = self._complete = False

    def add_stream(self, rate: Fraction) -> av.VideoStream:
        raise NotImplementedError

    def write(self, t_us: int, encoded: av.VideoFrame) -> None:
        if self._stream is None:
            fps = min(max(self.settings.playback_fps, 0.01), self.fastest_fps)
            self._stream = self.add_stream(Fraction(fps).limit_denominator(1001))
            codec = self._stream.codec_context
            codec.width, codec.height = encoded.width, encoded.height
            # On a small picture, threads cost more in handing over than they save.
            is_small = encoded.width * encoded.height < 200_000
            codec.thread_count = 1 if is_small else self.settings.threads or 0
        self._sound = False  # FFmpeg crashes if given more after it failed to write a header
        self._container.mux(self._stream.encode(encoded))
        self._sound = True

    def close(self) -> None:
        with self._container:
            if self._stream is not None and self._sound:
                self._container.mux(self._stream.encode())
        self._complete = self._sound

    def salvage(self, written: int) -> int:
        if self._complete:
            return written
        starts: list[int] = []
        with suppress(av.FFmpegError, IndexError), av.open(self._url, "r") as container:
            for packet in container.demux(video=0):
                if packet.size and packet.pos is not None:
                    starts.append(packet.pos)
        if starts:
            os.truncate(self.path, starts.pop())  # the last frame may be half written
        return len(starts)


class Mp4(Movie):
    """H.264 in 4:2:0, which every player takes. An odd side gains a copy of its last line."""

    container_format = "mp4"
    # Fragments keep the file playable at every moment; closing turns it into an ordinary mp4.
    container_options: ClassVar = {"movflags": "hybrid_fragmented+frag_keyframe"}

    def add_stream(self, rate: Fraction) -> av.VideoStream:
        # A constant quantiser halves the time of a constant rate factor, which looks ahead.
        options = {"preset": "ultrafast", "qp": "20", "g": "60", "colorspace": "smpte170m"}
        stream = self._container.add_stream("libx264", rate, options)
        stream.codec_context.pix_fmt = "yuv420p"
        return stream

    def encode(self, image: np.ndarray) -> av.VideoFrame:
        height, width = image.shape[:2]
        if height % 2 or width % 2:
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        if image.ndim == 3:
            planes = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
        else:
            height, width = image.shape
            planes = np.full((height * 3 // 2, width), 128, np.uint8)
            cv2.convertScaleAbs(image, planes[:height], 219 / 255, 16)  # video's range is 16 to 235
        return av.VideoFrame.from_numpy_buffer(np.asarray(planes, np.uint8), "yuv420p")


class Mov(Mp4):
    container_format = "mov"


class Mkv(Mp4):
    container_format = "matroska"
    container_options: ClassVar = {}


class Gif(Movie):
    """Grey frames keep all 256 levels; colour frames get a palette each."""

    container_format = "gif"
    fastest_fps = 50  # browsers slow anything faster down to 10

    def add_stream(self, rate: Fraction) -> av.VideoStream:
        stream = self._container.add_stream("gif", rate)
        stream.codec_context.pix_fmt = "pal8"
        return stream

    def encode(self, image: np.ndarray) -> av.VideoFrame:
        palette = np.full((256, 4), 255, np.uint8)  # ARGB
        if image.ndim == 2:
            palette[:, 1:] = np.arange(256)[:, None]
        else:
            quantised = Image.fromarray(image).quantize(method=Image.Quantize.MAXCOVERAGE)
            colours = np.reshape(quantised.getpalette() or [], (-1, 3))
            palette[: len(colours), 1:] = colours
            image = np.array(quantised)
        return av.VideoFrame.from_ndarray((image, palette), "pal8")  # type: ignore[arg-type]
