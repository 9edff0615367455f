"""What is checked across the roles, once they are loaded."""

from itertools import combinations

import numpy as np

from shiftlearn.data.roles import Roles
from shiftlearn.description import ROLES, Role
from shiftlearn.errors import InputError, listing, require


def drop_unreadable(roles: Roles) -> None:
    """Skip the pool's unreadable images, and stop for those of any other role."""
    bad = {role: images.unreadable() for role, images in roles.sets.items()}
    lines = {
        role: [f"\n  {roles.sets[role].name(index)}: {cause}" for index, cause in found.items()]
        for role, found in bad.items()
    }
    if fatal := [line for role in lines if role != "unlabelled" for line in lines[role]]:
        raise InputError(f"{len(fatal)} image(s) cannot be read:{''.join(fatal)}")
    if skipped := lines.get("unlabelled"):
        kept = np.delete(np.arange(len(roles.sets["unlabelled"])), list(bad["unlabelled"]))
        require(len(kept), f"No image of the pool can be read:{''.join(skipped[:10])}")
        roles.keep_in_pool(kept)
        roles.notes.append(
            f"{len(skipped)} unreadable pool image(s) were skipped:{''.join(skipped)}"
        )


def check_groups(roles: Roles) -> None:
    """Scores would flatter if a group were both trained on and scored."""
    groups = {role: set(images.units()) for role, images in roles.sets.items() if images.groups}
    for first, second in combinations([role for role in ROLES if role in groups], 2):
        if second in ("val", "test") and (shared := groups[first] & groups[second]):
            raise InputError(f"{first} and {second} share the groups {listing(sorted(shared))}.")


def note_overlap(roles: Roles, hashes: dict[Role, np.ndarray]) -> None:
    """Say which scored images have the same pixels as a training image."""
    for scored in ("test", "val"):
        for trained in ("labelled", "unlabelled"):
            if scored not in hashes or trained not in hashes:
                continue
            place = dict(zip(hashes[trained].tolist(), range(len(hashes[trained])), strict=True))
            lines = [
                f"\n  {roles.sets[scored].name(index)} = {roles.sets[trained].name(place[pixels])}"
                for index, pixels in enumerate(hashes[scored].tolist())
                if pixels in place
            ]
            if lines:
                roles.notes.append(
                    f"{len(lines)} {scored} image(s) also appear among the {trained} images, so "
                    f"the {scored} score may flatter:{''.join(lines)}"
                )
