"""This module maps a model's geoms to the recipe's regions."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from compbench.utils.errors import CompbenchError, unknown_name_message


class PartSelector(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The geoms and bodies that make up one region, given as names or as patterns with * and ?."""

    geoms: tuple[str, ...] = ()
    bodies: tuple[str, ...] = ()
    """A body includes all the bodies below it."""


def label_geoms(model: Any, supports: dict[str, PartSelector]) -> dict[int, int]:
    """Return k + 1 for each geom of region k, by the geom's id.

    A geom that is named belongs to that region. Any other belongs to the region of its nearest named body.
    """
    by_geom = _claims(
        "geom", [model.geom(n).name for n in range(model.ngeom)], {k: v.geoms for k, v in supports.items()}
    )
    by_body = _claims(
        "body", [model.body(n).name for n in range(model.nbody)], {k: v.bodies for k, v in supports.items()}
    )
    for body in range(1, model.nbody):  # A parent always comes before its children.
        parent = int(model.body_parentid[body])
        if parent and parent in by_body:  # Naming the world body selects only its own geoms.
            by_body.setdefault(body, by_body[parent])
    owners = {geom: by_geom.get(geom) or by_body.get(int(model.geom_bodyid[geom])) for geom in range(model.ngeom)}
    if empty := [name for name in supports if name not in owners.values()]:
        raise CompbenchError(
            f"no geom is left for the support {empty[0]}. Name its geoms or bodies in [source.regions]."
        )
    return {geom: list(supports).index(owner) + 1 for geom, owner in owners.items() if owner}


def match_names(kind: str, pattern: str, names: Sequence[str]) -> list[int]:
    """Return the indices of the names that match a pattern, or raise `CompbenchError` if none does.

    Letter case is ignored, as it is in the rest of a recipe.
    """
    plain = [name.lower() for name in names]
    exact = [number for number, name in enumerate(plain) if name == pattern]
    if len(exact) > 1:
        raise CompbenchError(f"the {kind}s {names[exact[0]]} and {names[exact[1]]} differ only in case. Rename one.")
    found = exact or [number for number, name in enumerate(plain) if name and fnmatchcase(name, pattern)]
    if not found:
        raise CompbenchError(unknown_name_message(kind, pattern, filter(None, plain)))
    return found


def _claims(kind: str, names: Sequence[str], patterns: dict[str, tuple[str, ...]]) -> dict[int, str]:
    owners: dict[int, str] = {}
    for support, wanted in patterns.items():
        for number in (number for pattern in wanted for number in match_names(kind, pattern, names)):
            if owners.setdefault(number, support) != support:
                raise CompbenchError(
                    f"the recipe assigns the {kind} {names[number]} to both {owners[number]} and {support}. Choose one."
                )
    return owners
