"""`e2vid prefetch`: fill the download caches, for nodes that have no network."""

from collections.abc import Sequence

from e2vid.cli import command_parser

USES = {"vgg": "the losses and matched LPIPS", "alex": "EVREAL's LPIPS", "raft": "--flow raft"}


def main(arguments: Sequence[str]) -> None:
    parser = command_parser("prefetch")
    listed = "; ".join(f"{name}, for {use}" for name, use in USES.items())
    parser.add_argument("networks", nargs="*", metavar="NETWORK", help=f"{listed} (default: vgg)")
    names = parser.parse_args(arguments).networks or ["vgg"]
    if unknown := set(names) - USES.keys():
        parser.error(f"no network {unknown.pop()!r}; choose from {', '.join(USES)}")
    from e2vid.evaluation.flow import Raft
    from e2vid.evaluation.perceptual import Lpips

    for name in names:
        _ = Raft("cpu") if name == "raft" else Lpips(name)
        print(f"{name} is cached, for {USES[name]}")
