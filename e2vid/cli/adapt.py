"""`e2vid adapt`: fine-tune a shipped model on a recording of your camera with its lens covered."""

from collections.abc import Sequence
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.cli.long_runs import add_run_options, limit_threads
from e2vid.cli.recording_options import add_recording_options, open_from_options
from e2vid.recordings.atomic import replacing


def main(arguments: Sequence[str]) -> None:
    parser = command_parser("adapt")
    add = parser.add_argument
    add("noise", metavar="RECORDING", help="about ten seconds with the lens covered")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the new .safetensors")
    add("--model", choices=("default", "paper"), default="default", help="what to start from")
    add("--photos", type=Path, metavar="FOLDER", help="for the scenes (default: a few built in)")
    add("--steps", type=int, default=1000, metavar="N", help="default: %(default)s")
    add_recording_options(parser)
    add_run_options(parser)
    args = parser.parse_args(arguments)
    if args.steps < 1:
        parser.error("--steps takes 1 or more")
    if args.output.suffix != ".safetensors":
        parser.error("the output's name must end in .safetensors")

    noise = open_from_options(args.noise, args)
    with replacing(args.output, args.overwrite) as file:
        file.touch()  # a folder that cannot be written to should not cost a whole run
        from e2vid.training.adapting import adapt

        limit_threads(args.threads)
        before, after = adapt(noise, args.model, file, args.steps, args.photos, not args.quiet)
    print("On simulated scenes with the recording's last quarter, which was not trained on:")
    for name in before:
        print(f"  {name:12} {before[name]:.4f} before, {after[name]:.4f} after")
    print(f"Use it with --model {args.output}")
