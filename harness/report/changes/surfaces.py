"""Values on the cortex, seen from outside and inside each hemisphere.

Records keep facts of each vertex and no triangles, so a pixel shows the nearest vertex in front.
"""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from harness.analysis.changes.participants import Participant

PIXELS = 280  # From the back of a hemisphere to its front.
SIDES = {"L": "left", "R": "right"}
_FSAVERAGE5 = 10_242
# Every finer fsaverage mesh begins with the vertices of the coarser ones.
_FSAVERAGE = {"fsaverage3": 642, "fsaverage4": 2_562, "fsaverage5": _FSAVERAGE5}
_FSAVERAGE |= {"fsaverage6": 40_962, "fsaverage": 163_842}


@dataclass(frozen=True)
class Shape:
    """One hemisphere's vertices."""

    points: np.ndarray
    normals: np.ndarray
    columns: np.ndarray
    """The target at each, or -1."""
    greys: np.ndarray


@dataclass(frozen=True)
class View:
    """Pixels down by across."""

    name: str
    columns: np.ndarray
    greys: np.ndarray
    light: np.ndarray
    """NaN beside the brain."""


@dataclass(frozen=True)
class Cortex:
    columns: np.ndarray
    """A mask of the targets that are vertices."""
    hemispheres: np.ndarray
    vertices: np.ndarray
    views: list[View]
    caption: str
    units = "vertices"
    height = 1.5

    @classmethod
    def of(cls, participant: Participant) -> "Cortex | None":
        layout = participant.layout
        if not {"hemisphere", "vertex", "mesh"} <= layout.keys():
            return None
        sides, vertices = layout["hemisphere"], layout["vertex"]
        if not (columns := vertices >= 0).any():
            return None
        shapes, caption = _shapes(participant, columns)
        views = [
            _view(f"{SIDES[side]} {name}", shape, from_left=(side == "L") == (name == "lateral"))
            for side, shape in shapes.items()
            for name in ("lateral", "medial")[:: 1 if side == "L" else -1]
        ]
        return cls(columns, sides, vertices, views, caption)

    def draw(self, axes: Axes, values: np.ndarray, scale: ScalarMappable) -> None:
        """`values` has one for each target, with NaN for those that are not to be shown."""
        if not self.views:
            return self._by_number(axes, values, scale)
        width = 1 / len(self.views)
        for index, view in enumerate(self.views):
            own = np.append(values, np.nan)[view.columns]
            colours = np.where(np.isnan(own[..., None]), view.greys[..., None], scale.to_rgba(own))
            colours[..., :3] *= np.nan_to_num(view.light, nan=1)[..., None]
            colours[..., 3] = np.isfinite(view.light)
            panel = axes.inset_axes((index * width, 0.1, 0.96 * width, 0.9))
            panel.imshow(colours, origin="lower")
            panel.set_axis_off()
            place = (index + 0.48) * width, 0
            axes.text(*place, view.name, size=8, ha="center", transform=axes.transAxes)
        return None

    def _by_number(self, axes: Axes, values: np.ndarray, scale: ScalarMappable) -> None:
        sides = np.unique(self.hemispheres[self.columns])
        reach = 1.1 * np.nanmax(np.abs(values[self.columns]), initial=scale.get_clim()[1])
        for index, side in enumerate(sides):
            own = self.columns & (self.hemispheres == side)
            panel = axes.inset_axes((index / len(sides) + 0.07, 0.3, 1 / len(sides) - 0.09, 0.68))
            colours = scale.to_rgba(values[own])
            panel.scatter(
                self.vertices[own], values[own], 4, colours, linewidths=0, rasterized=True
            )
            panel.set(xlim=(-1, self.vertices[own].max() + 1), ylim=(-reach, reach))
            panel.set_xlabel(f"{SIDES.get(side, '')} vertex number".strip(), size=8)


def _shapes(participant: Participant, columns: np.ndarray) -> tuple[dict[str, Shape], str]:
    """The hemispheres, if their shape is known, and a caption that says what is drawn."""
    layout, points = participant.layout, participant.coordinates
    mesh = str(layout["mesh"][columns][0])
    sides = {side: np.flatnonzero(columns & (layout["hemisphere"] == side)) for side in SIDES}
    sides = {side: own for side, own in sides.items() if len(own)}
    if sides and "normal" in layout and points is not None:
        shapes = {
            side: Shape(points[own], layout["normal"][own], own, np.full(len(own), 0.75))
            for side, own in sides.items()
        }
        return shapes, "The surface is the one given, and only its scored vertices are drawn."
    if not sides:
        fix = "Name the file's hemisphere, as in `hemi-L`."
    elif mesh not in _FSAVERAGE:
        fix = "For a map, give the benchmark a `surface`."
    elif not find_spec("nilearn"):
        fix = 'For a map, run in a clone: pip install ".[neuro]".'
    else:
        size = _FSAVERAGE[mesh]
        shapes = {
            side: _fsaverage(side, size, layout["vertex"], own) for side, own in sides.items()
        }
        caption = f"The mesh is taken to be {mesh}, and is inflated; grey has no value."
        if size > _FSAVERAGE5:
            caption += (
                f" Only the {_FSAVERAGE5:,} of each hemisphere's {size:,} vertices that fsaverage5 "
                "has are drawn. For all, give the benchmark a `surface`."
            )
        return shapes, caption
    return {}, (
        f"The shape of the mesh {mesh} is not known here, so the differences are plotted by the "
        f"number of their vertex, which is not a place in the brain. {fix}"
    )


def _fsaverage(side: str, size: int, vertices: np.ndarray, own: np.ndarray) -> Shape:
    points, normals, depth = (each[:size] for each in _inflated(SIDES[side]))
    columns, own = np.full(len(points), -1), own[vertices[own] < len(points)]
    columns[vertices[own]] = own
    return Shape(points, normals, columns, np.where(depth > 0, 0.62, 0.76))


@cache
def _inflated(side: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points, normals and sulcal depths of the fsaverage5 that nilearn ships."""
    from nilearn import datasets, surface

    files = datasets.fetch_surf_fsaverage("fsaverage5")
    mesh = surface.load_surf_mesh(files[f"infl_{side}"])
    points, normals = mesh.coordinates, np.zeros(mesh.coordinates.shape)
    a, b, c = points[mesh.faces].transpose(1, 0, 2)
    np.add.at(normals, mesh.faces, np.cross(b - a, c - a)[:, None])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return points, normals, surface.load_surf_data(files[f"sulc_{side}"])


def _view(name: str, shape: Shape, from_left: bool) -> View:
    """From the left, the front of the brain is on the picture's left."""
    from scipy.spatial import KDTree

    toward = -1 if from_left else 1
    flat = shape.points[:, 1:] * [toward, 1]
    gaps = KDTree(shape.points).query(shape.points, k=min(4, len(flat)))[0]
    reach = float(np.quantile(gaps.reshape(len(flat), -1)[:, -1], 0.9)) or 1.0
    low, high = flat.min(axis=0) - reach, flat.max(axis=0) + reach
    step = (high - low).max() / PIXELS
    pixels = np.stack(np.meshgrid(*map(np.arange, low, high, (step, step))), axis=-1)
    facing = toward * shape.normals[:, 0]
    front = np.flatnonzero(facing > 0)
    # A neighbour that is not found has the last index, which stands for none.
    near = KDTree(flat[front]).query(pixels, k=16, distance_upper_bound=reach)[1]
    depths = np.append(toward * shape.points[front, 0], -np.inf)[near]
    unhidden = depths >= depths.max(axis=-1, keepdims=True) - 4 * reach
    nearest = np.take_along_axis(near, unhidden.argmax(axis=-1)[..., None], -1)[..., 0]
    columns, greys, light = (
        np.append(facts[front], none)[nearest]
        for facts, none in ((shape.columns, -1), (shape.greys, 1), (0.6 + 0.4 * facing, np.nan))
    )
    return View(name, columns, greys, light)
