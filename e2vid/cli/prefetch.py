"""`e2vid prefetch`: download benchmarks and weights, and fill the caches for offline nodes."""

from collections.abc import Sequence
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.evaluation.downloads import FILES, download, download_hqf

USES = {
    "vgg": "the losses and matched LPIPS",
    "alex": "EVREAL's LPIPS",
    "raft": "--flow raft",
    "ecd": "the seven scored sequences of the Event-Camera Dataset",
    "hqf": "the High Quality Frames data set",
    "peers": "the weights of FireNet, FireNet+, E2VID and E2VID+",
}


def main(arguments: Sequence[str]) -> None:
    parser = command_parser("prefetch")
    add, listed = parser.add_argument, "; ".join(f"{name}, for {use}" for name, use in USES.items())
    add("names", nargs="*", metavar="NAME", help=f"{listed} (default: vgg)")
    add("-o", "--output", type=Path, default="data", help="for ecd, hqf and peers (default: data)")
    args = parser.parse_args(arguments)
    if unknown := set(args.names) - USES.keys():
        parser.error(f"there is no {unknown.pop()!r}; choose from {', '.join(USES)}")
    for name in args.names or ["vgg"]:
        if name == "hqf":
            print(download_hqf(args.output))
        elif name in FILES:
            for file in FILES[name]:
                print(download(file, args.output))
        else:
            from e2vid.evaluation.flow import Raft
            from e2vid.evaluation.perceptual import Lpips

            _ = Raft("cpu") if name == "raft" else Lpips(name)
            print(f"{name} is cached, for {USES[name]}")
