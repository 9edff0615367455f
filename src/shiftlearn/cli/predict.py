"""Label or segment images with a checkpoint."""

import sys
from pathlib import Path

from tqdm import tqdm

from shiftlearn.cli import common
from shiftlearn.errors import require


def main(arguments: list[str]) -> None:
    parser = common.parser("predict", __doc__)
    common.add_checkpoint(parser)
    parser.add_argument(
        "--input", required=True, nargs="+", help="folders, images or CSV manifests"
    )
    parser.add_argument(
        "--output", required=True, type=Path, help="a CSV file, or a folder for masks"
    )
    parser.add_argument("--scale", type=float, help="resize by this factor and segment in windows")
    parser.add_argument("--crf", action="store_true", help="refine masks by a dense CRF")
    parser.add_argument("--ensemble", nargs="+", default=[], help=common.ENSEMBLE)
    parser.add_argument(
        "--detector",
        default="softmax",
        help="what gives the foreignness: softmax, energy, odin, dropout, mahalanobis, "
        "mahalanobis_odin, knn, own or ensemble",
    )
    parser.add_argument(
        "--reject",
        type=float,
        help='answer "unknown" so readily that this share of val would get it',
    )
    parser.add_argument(
        "--data.val", dest="val", help="if the run had no val images, or they moved"
    )
    parser.add_argument("--data.labelled", dest="labelled", help="if the labelled images moved")
    args = parser.parse_args(arguments[1:])
    require(args.scale is None or 0 < args.scale <= 8, "--scale must be above 0, and at most 8.")
    common.import_torch()

    from shiftlearn.files import inputs, outputs
    from shiftlearn.inference import predict, rejection
    from shiftlearn.training.record import find

    method = common.load_checkpoint(args).to(common.best_device())
    dense = method.description.task == "segmentation"
    require(dense or not args.crf, "--crf refines masks, and this is a classifier.")
    files = inputs.list_images(args.input, skip_masks=dense)
    require(
        not args.output.exists() or args.output.is_dir() == dense,
        f"--output must be a {'folder' if dense else 'file'}, and {args.output} is not.",
    )
    read = [*map(find, [args.ckpt_path, *args.ensemble]), *filter(None, [args.val, args.labelled])]
    outputs.claim(args.output, [*read, *inputs.as_paths(args.input), *files], args.overwrite)
    rules = rejection.judge(
        method, method.trained_on, args.detector, args.reject, args.labelled, args.val
    )
    skipped: dict[str, str] = {}
    bar = {"total": len(files), "unit": "image", "delay": 1}
    if dense:
        masks = predict.segment(method, files, skipped.__setitem__, args.scale, args.crf)
        outputs.write_masks(tqdm(masks, **bar), files, method.description.classes, args.output)  # type: ignore[call-overload]
    else:
        labels = predict.classify(method, rules, files, skipped.__setitem__)
        outputs.write_labels(tqdm(labels, **bar), args.output)  # type: ignore[call-overload]
    for file, cause in sorted(skipped.items()):
        print(f"Skipped {file}: {cause}", file=sys.stderr)
    require(len(skipped) < len(files), "No image could be read.")
    print(f"{len(files) - len(skipped)} predicted, {len(skipped)} skipped. Output: {args.output}")
