"""One participant's differences, on the cortex or projected through the brain."""

import textwrap
import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from harness.analysis.changes.participants import Participant
from harness.analysis.changes.tables import Changes
from harness.analysis.changes.voxels import colour_limit
from harness.report.changes.surfaces import Cortex
from harness.report.figures.drawing import WIDTH, Size, title

COLOUR_MAP = "bwr"
MAX_GRID = 128  # Cells along each axis.


def titled(changes: Changes, size: Size) -> Figure:
    """An empty figure, with the title that all those of a comparison have."""
    figure, models = Figure(size), textwrap.fill(f"{changes.pair.a} minus {changes.pair.b}", 80)
    figure.suptitle(f"{models}\n{title(changes.results, changes.benchmark)}", fontsize=10)
    return figure


def brain_map(
    changes: Changes, participant: Participant, table: pd.DataFrame
) -> tuple[Figure, str]:
    """The significant voxels above, and all voxels below, with the caption."""
    assert participant.coordinates is not None
    difference, found = (table[name].to_numpy() for name in ("difference", "significant"))
    cortex = Cortex.of(participant)
    placed = np.isfinite(participant.coordinates).all(axis=1)
    volume = _Volume(participant, placed & ~cortex.columns if cortex else placed)
    parts: list[Cortex | _Volume] = [cortex] if cortex else []
    parts += [volume] if volume.columns.any() or not cortex else []
    mapped = np.any([part.columns for part in parts], axis=0)
    units = " and ".join(part.units for part in parts)
    test = "the paper's test" if changes.pair.test == "paper" else "test over folds"
    count = f"{found[mapped].sum():,} of {mapped.sum():,} {units} significant"
    outcome = (
        f"{count} ({test}, q = {changes.pair.q:g})" if table["p"].notna().any() else "not tested"
    )
    rows = {outcome: found & mapped, f"all {units}, with no test": mapped}
    figure, drawn = titled(changes, (WIDTH, 0.8 + 2 * sum(part.height for part in parts))), []
    heights = [part.height for part in parts] * len(rows)
    panels = figure.subplots(len(heights), height_ratios=heights).reshape(len(rows), -1)
    who = "All data" if participant.name == "all" else f"Participant {participant.label}"
    for own, (name, shown) in zip(panels, rows.items(), strict=True):
        own[0].set_title(f"{who}: {name}", fontsize=9, loc="left")
        limit = colour_limit(difference[shown])
        limit = limit if limit > 0 else np.abs(difference[mapped]).max(initial=0) or 1.0
        scale = ScalarMappable(Normalize(-limit, limit), COLOUR_MAP)
        bar = figure.colorbar(scale, ax=own, shrink=0.8, label=f"Difference in {changes.metric}")
        for axes in own:
            axes.set_axis_off()
        drawn.append((own, np.where(shown, difference, np.nan), scale, bar))
    figure.draw_without_rendering()  # nilearn places its own axes, so the layout is fixed first.
    figure.set_layout_engine("none")
    for own, values, scale, bar in drawn:
        bar.ax.set_visible(bool(np.nan_to_num(values).any()))
        for axes, part in zip(own, parts, strict=True):
            part.draw(axes, values, scale)
    caption = (
        f"{who}. Red is where {changes.pair.a} is better, and each scale ends at the 95th "
        "percentile of the sizes shown."
    )
    return figure, " ".join([caption, *(part.caption for part in parts)])


class _Volume:
    """A participant's voxels, which are the `columns` of this mask."""

    units, height = "voxels", 2.0

    def __init__(self, participant: Participant, columns: np.ndarray) -> None:
        assert participant.coordinates is not None
        self.columns, self.glass = columns, participant.mni and find_spec("nilearn") is not None
        self.cells, self.affine = voxel_grid(participant.coordinates[columns])
        self.caption = (
            "Each point of a volume shows the largest difference along the line of sight."
        )
        if not participant.mni:
            self.caption += (
                " The coordinates are not known to be MNI, so no standard brain is drawn."
            )
        elif not self.glass:
            self.caption += ' For the outline of the brain, run in a clone: pip install ".[neuro]".'

    def draw(self, axes: Axes, values: np.ndarray, scale: ScalarMappable) -> None:
        values, limit = np.nan_to_num(values[self.columns]), scale.get_clim()[1]
        volume = np.zeros(self.cells.max(axis=0, initial=0) + 1)
        order = np.argsort(np.abs(values), kind="stable")
        volume[tuple(self.cells[order].T)] = values[order]
        if self.glass:
            _glass_brain(axes, volume, self.affine, limit)
        else:
            _projections(axes, volume, self.cells, self.affine, limit)


def voxel_grid(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's cell in an upright grid that leaves no holes, and the grid's affine."""
    from scipy.spatial import KDTree

    points = np.unique(coordinates.astype(float), axis=0)
    if len(points) < 2:
        affine = np.eye(4)
        affine[:3, 3] = points.sum(axis=0)
        return np.zeros(coordinates.shape, int), affine
    nearest = np.median(KDTree(points).query(points, k=2)[0][:, 1])
    gaps = [np.diff(np.unique(axis.round(3))) for axis in points.T]
    steps = np.array([gap.min() if len(gap) else nearest for gap in gaps])
    # The voxels of a tilted image share no planes, so the gaps between those say nothing.
    steps = np.where(steps < nearest / 20, nearest, steps)
    steps = np.maximum(steps, np.ptp(points, axis=0) / MAX_GRID)
    affine = np.diag([*steps, 1])
    affine[:3, 3] = points.min(axis=0)
    return ((coordinates - affine[:3, 3]) / steps).round().astype(int), affine


def _glass_brain(axes: Axes, volume: np.ndarray, affine: np.ndarray, limit: float) -> None:
    from nibabel import Nifti1Image
    from nilearn.plotting import plot_glass_brain

    # nilearn cuts each hemisphere's view out of the image, so that must reach past the midline.
    start = np.maximum(np.ceil((affine[0, 3] + 10) / affine[0, 0]), 0).astype(int) + 1
    end = np.maximum(np.ceil((10 - affine[0, 3]) / affine[0, 0]) - len(volume), 0).astype(int) + 1
    padding = np.array([[start, end], [1, 1], [1, 1]])
    moved = affine.copy()
    moved[:3, 3] -= affine[:3, :3] @ padding[:, 0]
    image = Nifti1Image(np.pad(volume, padding), moved) if volume.any() else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        plot_glass_brain(
            image,
            figure=axes.figure,
            axes=axes.get_position().bounds,
            display_mode="lyrz",
            plot_abs=False,
            cmap=COLOUR_MAP,
            vmin=-limit,
            vmax=limit,
            threshold=0,
            colorbar=False,
            resampling_interpolation="nearest",
        )


def _projections(
    axes: Axes, volume: np.ndarray, cells: np.ndarray, affine: np.ndarray, limit: float
) -> None:
    """Three views in the data's own coordinates, over the silhouette of its voxels."""
    inside = np.zeros(volume.shape, bool)
    inside[tuple(cells.T)] = True
    steps = np.diag(affine)[:3]
    low = affine[:3, 3] - steps / 2
    ends = np.array([low, low + steps * volume.shape]).T
    for along in range(3):
        view = axes.inset_axes((along / 3 + 0.075, 0.19, 0.25, 0.78))
        across, up = (axis for axis in range(3) if axis != along)
        deepest = np.expand_dims(np.abs(volume).argmax(axis=along), along)
        values = np.take_along_axis(volume, deepest, along).squeeze(along)
        for image, cmap, scale in (
            (inside.any(axis=along), "Greys", (0, 4)),
            (values, COLOUR_MAP, (-limit, limit)),
        ):
            shown = np.ma.masked_equal(image.T.astype(float), 0)
            extent = (*ends[across], *ends[up])
            view.imshow(shown, cmap, Normalize(*scale), origin="lower", extent=extent)
        view.set(xlabel="xyz"[across], ylabel="xyz"[up])
        view.grid(False)
