"""Estimate how much of a pool is foreign, and show which images, before any training."""

from pathlib import Path

from shiftlearn.cli import common


def main(arguments: list[str]) -> None:
    parser = common.parser("audit", __doc__)
    parser.add_argument("--labelled", required=True, help="a folder, CSV manifest or .npz file")
    parser.add_argument(
        "--unlabelled", nargs="+", action="extend", help="one or more candidate pools"
    )
    parser.add_argument("--output", type=Path, default=Path("audit"), help="a folder")
    parser.add_argument("--network", help="the backbone; DINOv2-S by default")
    parser.add_argument("--image_size", type=int, help="the working size's side")
    args = parser.parse_args(arguments[1:])
    common.import_torch()

    from shiftlearn.data.locations import is_manifest
    from shiftlearn.errors import require
    from shiftlearn.files.outputs import claim
    from shiftlearn.networks import BACKBONE
    from shiftlearn.ood.audit import audit

    require(args.unlabelled or is_manifest(args.labelled), "Give the pool with --unlabelled.")
    pools = args.unlabelled or [args.labelled]
    claim(args.output, [args.labelled, *pools], args.overwrite)
    network, device = args.network or BACKBONE, common.best_device()
    metrics = audit(args.labelled, pools, args.output, network, args.image_size, device)
    for number, pool in enumerate(pools, 1):
        key = f"pool_{number}/foreign_share" if len(pools) > 1 else "foreign_share"
        share, low, high = (metrics[key + end] for end in ("", "_low", "_high"))
        print(f"{pool}: about {share:.0%} foreign (95% interval {low:.0%} to {high:.0%})")
    print(f"Report: {args.output.absolute() / 'report.html'}")
