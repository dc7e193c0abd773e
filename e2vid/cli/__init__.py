"""The `e2vid` command. Each subcommand is a module with a `main`, imported when it runs."""

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib import import_module

COMMANDS = {
    "demo": "write a video of sample events beside their reconstruction",
    "view": "watch a recording, a stream or a camera in a browser",
    "reconstruct": "turn a recording into a video or a folder of frames",
    "rpg": "reconstruct with the flags and output layout of rpg_e2vid",
    "info": "summarise a recording",
    "convert": "write a recording in another format",
    "simulate": "make events from photos, frames or a video",
    "fit": "train a model",
    "validate": "score a checkpoint on the validation set",
    "test": "score a checkpoint on recordings with true frames",
    "adapt": "fine-tune a shipped model on your camera's noise",
    "sweep": "run a W&B sweep file, with no account or network",
    "prefetch": "download benchmarks, peers' weights and the scores' networks",
    "evaluate": "compare models on recordings with true frames",
    "bench": "time the models beside FireNet+",
    "export": "write a model as ONNX",
    "stereo": "turn two cameras' recordings into disparity or depth",
    "ied2s": "fit, validate, test or compare stereo networks",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one subcommand. Bad input ends in one line on standard error and status 1."""
    parser = argparse.ArgumentParser(
        prog="e2vid",
        usage="e2vid COMMAND [options]",
        description="Video from event cameras.\n\ncommands:\n"
        + "\n".join(f"  {name:12} {summary}" for name, summary in COMMANDS.items()),
        epilog="`e2vid COMMAND --help` lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments[:1] == ["--version"]:
        from importlib.metadata import version  # here, since it would slow every command's start

        print("e2vid", version("sparse-e2vid"))
        return 0
    command = parser.parse_args(arguments[:1]).command
    try:
        import_module(f"e2vid.cli.{command}").main(arguments[1:])
    except (ValueError, OSError, ImportError) as error:
        print(f"e2vid {command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def program() -> int:
    """`main` as a whole process, which spends less of its time looking for garbage."""
    gc.set_threshold(200_000)  # importing torch makes a million objects, and all of them stay
    try:
        return main()
    finally:
        if "triton" not in sys.modules:  # which would report its frozen objects as leaks
            gc.freeze()  # or Python goes through them all again as it exits


def command_parser(command: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"e2vid {command}", description=COMMANDS[command])
