"""Reconstruct a live stream, and say what was dropped to keep up.

    python examples/live.py                      # the first camera that faery finds
    python examples/live.py --replay drive.raw   # a recording, at the pace it was made
    python examples/live.py --max-lag 0.1 --raw | ffplay -f rawvideo -pixel_format gray \
        -video_size 1280x720 -
"""

import argparse
import sys
import time
from collections.abc import Iterator

import e2vid
from e2vid.events import Events
from e2vid.recordings import Recording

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
    parser.add_argument("--replay", metavar="FILE", help="a recording in place of a camera")
    parser.add_argument("--max-lag", type=float, metavar="S", help="drop packets older than this")
    parser.add_argument("--raw", action="store_true", help="write frames to standard output")
    parser.add_argument("--model", default="default")
    args = parser.parse_args()

    if args.replay:
        recording = e2vid.open_recording(args.replay)
        packets, size = replayed(recording), (recording.width, recording.height)
    else:
        import faery

        stream = faery.events_stream_from_camera()
        packets, size = iter(stream), stream.dimensions()

    camera = e2vid.Reconstructor(*size, args.model)
    for t_us, image, shed_events in e2vid.live(packets, camera, fps=30, max_lag_s=args.max_lag):
        print(f"{t_us / 1e6:.3f} s, {shed_events} events shed", file=sys.stderr)
        if args.raw:
            sys.stdout.buffer.write(image.tobytes())


if __name__ == "__main__":
    main()
