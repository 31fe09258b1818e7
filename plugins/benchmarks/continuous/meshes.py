"""Where a run's vertices and voxels lie: their names, and what a map needs to draw them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.api import InputError, blaming

from . import patterns
from .extra import neuro
from .images import CIFTI, VOLUME, Image, Part
from .responses import has_suffix

_FSAVERAGE = {642: "3", 2_562: "4", 10_242: "5", 40_962: "6", 163_842: ""}
_FS_LR = 32_492


@dataclass(frozen=True, eq=False)
class Sites:
    """The facts of `Subject` that say where each column is."""

    names: list[str] | None
    coordinates: np.ndarray | None
    layout: dict[str, np.ndarray]


def mesh_name(part: Part) -> str:
    """Such as `fsaverage5` or `fsLR-32492`. Files do not state it, so it rests on the file's name
    and the number of vertices; fsLR too has a mesh of 163,842."""
    [size], named = part.shape, re.search(r"space-([^\W_]+)|fsaverage", part.path.name)
    space = (named[1] or named[0]) if named else ""
    likely = not space and size != 163_842 and not has_suffix(part.path, CIFTI)
    if size in _FSAVERAGE and (likely or space.startswith("fsaverage")):
        return f"fsaverage{_FSAVERAGE[size]}"
    return f"{space or ('fsLR' if size == _FS_LR else 'mesh')}-{size}"


def sites(run: Image, chosen: Mapping[str, np.ndarray], shapes: Mapping[str, Path]) -> Sites:
    """Of the `chosen` places of each part. `shapes` has the user's surface of each hemisphere."""
    if set(run) == {VOLUME}:
        return Sites(None, _millimetres(run[VOLUME], chosen[VOLUME]), {})
    names: list[str] = []
    parts = []
    for side, part in run.items():
        places = part.places[chosen[side]]
        where, normal = np.full((2, len(places), 3), np.nan, np.float32)
        if side == VOLUME:
            hemisphere, mesh, places = "", "", np.full(len(places), -1)
            where = _millimetres(part, chosen[side])
            names += [f"{x:g},{y:g},{z:g}" for x, y, z in (where.round(2) + 0.0).tolist()]
        else:
            hemisphere, mesh = side, mesh_name(part)
            # One person's vertex 7 is not another's, and must not be matched with it by name.
            shared = mesh.startswith("fsaverage") or part.shape == (_FS_LR,)
            ending = "" if shared else f"of{part.shape[0]}"
            names += [f"{side or 'v'}{place}{ending}" for place in places.tolist()]
            if side in shapes:
                where, normal = (each[places] for each in _surface(shapes[side], part))
        labels = (np.full(len(places), text) for text in (hemisphere, mesh))
        parts.append((where, normal, places.astype(np.int32), *labels))
    where, normal, vertex, hemispheres, meshes = map(np.concatenate, zip(*parts, strict=True))
    layout = {"hemisphere": hemispheres, "vertex": vertex, "mesh": meshes}
    if shapes:
        layout["normal"] = normal
    return Sites(names, where if shapes or VOLUME in run else None, layout)


def surface_files(pattern: Path, run: Image) -> dict[str, Path]:
    files, sides = patterns.by_hemisphere(pattern), set(run) - {VOLUME}
    if sides and sides <= {"L", "R"} and ("" not in files or len(sides) == 1):
        return {side: files.get(side) or files[""] for side in sorted(sides)}
    raise InputError(
        f"`surface` needs responses on a left or right surface, and {{hemi}} in its path if they "
        f"are on both. See {next(iter(run.values())).path} and {pattern}."
    )


def _millimetres(part: Part, chosen: np.ndarray) -> np.ndarray:
    cells = np.column_stack(np.unravel_index(part.places[chosen], part.shape))
    return neuro("nibabel").affines.apply_affine(part.affine, cells)


def _surface(path: Path, part: Part) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's position, and the unit vector that points out of the brain there."""
    with blaming(path, "it is not a surface", "Give a .surf.gii file, or one such as lh.inflated"):
        if has_suffix(path, (".gii",)):
            points, faces = neuro("nibabel").load(path).agg_data(("pointset", "triangle"))
        else:
            points, faces = neuro("nibabel.freesurfer").read_geometry(path)
        a, b, c = points[faces].transpose(1, 0, 2)
    if points.shape[:1] != part.shape:
        raise InputError(
            f"{path} has {len(points):,} vertices, but {part.path} has {part}. Give the surface "
            "of the mesh that the responses are on."
        )
    areas, normals = np.cross(b - a, c - a), np.zeros(points.shape)
    areas *= np.sign((areas * (a - points.mean(axis=0))).sum())  # Either winding occurs.
    np.add.at(normals, faces, areas[:, None])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    return points.astype(np.float32), normals.astype(np.float32)
