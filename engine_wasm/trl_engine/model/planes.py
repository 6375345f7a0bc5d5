"""Planes: the layers of reality that a story's statements belong to."""

from trl_engine.syntax import tree

GROUND_PLANE = "ground"


def is_non_canon(plane: tree.Plane) -> bool:
    return any(isinstance(arg.value, tree.Name) and arg.value.text == "non_canon" for arg in plane.options)


def is_within_plane(plane: str, outer: str) -> bool:
    return plane == outer or plane.startswith(outer + ".")
