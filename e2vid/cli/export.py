"""`e2vid export`: write a model as ONNX."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from e2vid.cli import command_parser
from e2vid.recordings.atomic import replacing


def main(arguments: Sequence[str]) -> None:
    parser = command_parser("export")
    add = parser.add_argument
    add("--model", default="default", help="default, paper, or a model or checkpoint file")
    add("-o", "--output", type=Path, required=True, metavar="OUT.onnx", help="the file to write")
    add("--overwrite", action="store_true", help="replace the file if it exists")
    args = parser.parse_args(arguments)
    if args.output.suffix.lower() != ".onnx":
        parser.error("the output's name must end in .onnx")
    if not find_spec("onnxscript"):
        raise ImportError("exporting needs the extra: pip install '.[onnx]'")

    with replacing(args.output, args.overwrite) as file:
        from e2vid.models.export import export_onnx
        from e2vid.models.files import load_model

        export_onnx(load_model(args.model), file)
