"""Write a checkpoint's network as ONNX, with its normalisation and class names inside."""

import logging
from pathlib import Path

from shiftlearn.cli import common


def main(arguments: list[str]) -> None:
    parser = common.parser("export", __doc__)
    common.add_checkpoint(parser)
    parser.add_argument("--output", required=True, type=Path, help="the .onnx file")
    args = parser.parse_args(arguments[1:])
    common.import_torch()

    from shiftlearn.files.outputs import claim
    from shiftlearn.inference.export import export
    from shiftlearn.training.record import find

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    claim(args.output, [find(args.ckpt_path)], args.overwrite)
    gap = export(common.load_checkpoint(args), args.output)
    print(f"Wrote {args.output}. In onnxruntime its probabilities are within {gap:.0e} of torch's.")
