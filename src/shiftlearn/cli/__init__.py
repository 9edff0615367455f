"""The `shiftlearn` command. Each command imports its own code, so that `--help` is quick."""

import sys
from importlib import import_module
from importlib.metadata import version

from shiftlearn.cli import common
from shiftlearn.errors import ShiftlearnError, require_known

COMMANDS = {
    "fit": ("train", "Train a method, score it and write a run folder."),
    "validate": ("train", "Score a checkpoint on the val images."),
    "test": ("train", "Score a checkpoint on the test and ood images."),
    "predict": ("predict", "Label or segment images with a checkpoint."),
    "export": ("export", "Write a checkpoint's network as ONNX."),
    "compare": ("compare", "Test whether the unlabelled images helped, over several splits."),
    "audit": ("audit", "Say whether a pool looks like the labelled images, before any training."),
    "segment": ("segment", "Make masks without labels, by classic algorithms or co-segmentation."),
    "methods": ("methods", "List every method with its family, tasks and paper."),
}


def usage() -> str:
    commands = "\n".join(f"  {name:<10}{summary}" for name, (_, summary) in COMMANDS.items())
    return (
        f"usage: shiftlearn COMMAND [options]\n\n{commands}\n\n"
        "Start with:  shiftlearn fit --data.labelled train/ --data.unlabelled pool/\n"
        "Options:     shiftlearn fit --help, shiftlearn fit --model.help UASD"
    )


def main(args: list[str] | None = None) -> None:
    args = sys.argv[1:] if args is None else args
    if not args or args[0] in ("-h", "--help", "--version"):
        print(version("shiftlearn") if "--version" in args else usage())
        return
    try:
        require_known("command", args[0], COMMANDS)
        common.prepare()
        module = COMMANDS[args[0]][0]
        if module == "train":  # The others parse their flags first.
            common.import_torch()
        import_module(f"shiftlearn.cli.{module}").main(args)
    except (ShiftlearnError, OSError) as error:
        print(f"\nerror: {error}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
