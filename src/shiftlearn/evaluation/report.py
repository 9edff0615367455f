"""`report.html`: one self-contained page per run."""

from collections import defaultdict
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from shiftlearn.data import Description, Role
from shiftlearn.evaluation import figures
from shiftlearn.evaluation.scores import Picture, Scores

PAGES = Environment(
    loader=PackageLoader("shiftlearn.evaluation"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
PAGES.filters |= {
    "percent": lambda share: f"{share:.1%}" if share == share else "n/a",
    "picture": figures.picture,
    "heat_map": figures.heat_map,
}
_PLOTS = {
    "train": "Loss terms",
    "val": "Validation",
    "pool": "The pool",
    "discriminator": "The discriminator",
}


def render(
    config: dict[str, Any],
    data: Description,
    scores: dict[Role, Scores],
    history: list[dict[str, float]],
    notes: list[str],
    galleries: dict[str, list[Picture]],
    versions: dict[str, str],
) -> str:
    groups: dict[str, figures.Curves] = defaultdict(lambda: defaultdict(list))
    for row in history:
        for key, value in row.items():
            group, _, name = key.partition("/")
            if name and group != "test":
                groups[_PLOTS.get(group, group)][name].append((row["step"], value))
    return PAGES.get_template("run.html").render(
        method=config["model"]["class_path"],
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True),
        data=data,
        scores=scores,
        plots={title: figures.plot(curves) for title, curves in groups.items()},
        notes=notes,
        galleries=galleries,
        colours=figures.class_colours().tolist(),
        versions=versions,
    )
