"""Reconstruct a live stream, and say what was dropped to keep up.

    python examples/live.py prophesee            # needs pip install ".[prophesee]"
    python examples/live.py inivation            # needs pip install ".[inivation]"
    python examples/live.py --replay drive.raw   # a recording, at the pace it was made
    python examples/live.py prophesee --max-lag 0.1 --raw | ffplay -f rawvideo -pixel_format gray \
        -video_size 1280x720 -
"""

import argparse
import sys
import time
from collections.abc import Iterator

import e2vid
from e2vid.events import Events
from e2vid.recordings import Recording
from e2vid.recordings.live import open_live

PACKET_EVENTS = 4096


def replayed(recording: Recording) -> Iterator[Events]:
    """Small packets, each when a camera would have sent it."""
    clock_offset_s = None
    for chunk in recording.chunks():
        for start in range(0, len(chunk), PACKET_EVENTS):
            packet = chunk[start : start + PACKET_EVENTS]
            t_s = packet.t[-1] / 1e6
            if clock_offset_s is None:
                clock_offset_s = time.monotonic() - t_s
            time.sleep(max(0, t_s + clock_offset_s - time.monotonic()))
            yield packet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", nargs="?", default="prophesee", help="as for e2vid view")
    parser.add_argument("--replay", metavar="FILE", help="a recording in place of a camera")
    parser.add_argument("--max-lag", type=float, metavar="S", help="drop packets older than this")
    parser.add_argument("--raw", action="store_true", help="write frames to standard output")
    parser.add_argument("--model", default="default")
    parser.add_argument("--tone", default="auto", help="none keeps the network's own values")
    args = parser.parse_args()

    source = e2vid.open_recording(args.replay) if args.replay else open_live(args.source)
    packets = replayed(source) if args.replay else source.chunks()
    camera = e2vid.Reconstructor(source.width, source.height, args.model)
    for t_us, image, shed_events in e2vid.live(packets, camera, 30, args.max_lag, args.tone):
        print(f"{t_us / 1e6:.3f} s, {shed_events} events shed", file=sys.stderr)
        if args.raw:
            sys.stdout.buffer.write(image.tobytes())


if __name__ == "__main__":
    main()
