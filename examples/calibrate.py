"""Intrinsics from a recording of a moving chessboard, with OpenCV alone.

python examples/calibrate.py board.raw --corners 9 6
"""

import argparse

import cv2
import numpy as np

import e2vid

MIN_VIEWS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recording")
    parser.add_argument("--corners", type=int, nargs=2, required=True, help="inner: across, down")
    parser.add_argument("--fps", type=float, default=4, help="views for each recorded second")
    parser.add_argument("--model", default="default")
    args = parser.parse_args()

    video = e2vid.Video(args.recording, args.model, fps=args.fps)
    searches = [cv2.findChessboardCornersSB(image, args.corners) for _, image in video]
    views = [corners for found, corners in searches if found]
    print(f"found the board in {len(views)} of {len(searches)} frames")
    if len(views) < MIN_VIEWS:
        raise SystemExit(f"{MIN_VIEWS} views are needed; check --corners, or raise --fps")

    across, down = args.corners
    board = np.array([(x, y, 0) for y in range(down) for x in range(across)], np.float32)
    error, matrix, distortion, _, _ = cv2.calibrateCamera(
        [board] * len(views), views, video.shape[::-1], None, None, flags=cv2.CALIB_FIX_K3
    )
    print("fx fy cx cy:", *matrix[[0, 1, 0, 1], [0, 1, 2, 2]].round(2))
    print("k1 k2 p1 p2:", *distortion.ravel()[:4].round(4))
    print(f"reprojection error: {error:.3f} pixels")


if __name__ == "__main__":
    main()
