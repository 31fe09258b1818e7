"""Responses in brain images: which vertices and voxels are read, and the region of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from harness.api import Added, Exclusion, InputError, Options, digest, listing

from ..continuous import patterns
from ..continuous.atlases import OUTSIDE, Atlas, check_same_grid
from ..continuous.images import PARCELS, VOLUME, Image, described, open_image
from ..continuous.lookup import LOOKUP, read_lookup
from ..continuous.meshes import sites, surface_files
from ..continuous.recording import Run, Subject
from ..continuous.responses import IMAGES, Responses, has_suffix
from .seen import Seen


def is_image(path: Path) -> bool:
    return has_suffix(path, IMAGES) and not has_suffix(path, PARCELS)


def _regions(given: Any) -> Any:
    """A lone text is one region's name, unless it ends as a lookup table does."""
    if isinstance(given, Mapping):
        if not all(str(label).isdecimal() for label in given):
            raise InputError("A mapping takes labels' numbers to names, as in `{2001: motor}`.")
        return {label: getattr(name, "typed", str(name)) for label, name in given.items()}
    is_name = isinstance(given, str) and not given.lower().endswith(LOOKUP)
    return [given] if is_name else given


@dataclass(frozen=True, eq=False)
class Selection:
    """The columns that are read from each of one subject's images."""

    first: Image
    chosen: Mapping[str, np.ndarray]
    """Positions among each part's places."""
    regions: list[str] | None
    """One for each column."""
    mni: bool

    def open(self, path: Path) -> Responses:
        image = self._like_first(path)
        readers = [
            (image[name].read, chosen) for name, chosen in self.chosen.items() if len(chosen)
        ]

        def read() -> np.ndarray:
            values = np.hstack([own(chosen) for own, chosen in readers])
            return values.astype(np.float32) if values.dtype.kind in "biu" else values

        paths = [part.path for part in image.values()]
        shape = next(iter(image.values())).count, sum(map(len, self.chosen.values()))
        return Responses(paths[0], shape, read, [paths, digest(dict(self.chosen))])

    def _like_first(self, path: Path) -> Image:
        image, fix = open_image(path), "Give all of a subject's runs in one space."
        one, first = (next(iter(each.values())) for each in (image, self.first))
        if list(image) != list(self.first):
            raise InputError(
                f"{one.path} has {described(image)}, but {first.path} has "
                f"{described(self.first)}. {fix}"
            )
        for name, part in image.items():
            check_same_grid(part, other := self.first[name], fix)
            if not np.array_equal(part.places, other.places):
                raise InputError(
                    f"{part.path} has {len(part.places):,} places in {described({name: part})}, "
                    f"but {other.path} has {len(other.places):,}, and not the same ones. {fix}"
                )
            if part.count != one.count:
                raise InputError(
                    f"{part.path} has {part.count} scans, but {one.path} has {one.count}. Both "
                    "hemispheres of a run need the same scans."
                )
        if one.count == 1:
            raise InputError(f"{one.path}: a run has many scans, but this has 1, of {one}.")
        return image


def averaged(responses: Responses, regions: Sequence[str]) -> Responses:
    """The mean of each region's columns, but for those that are NaN throughout."""
    region_of, names = pd.factorize(np.asarray(regions))

    def read() -> np.ndarray:
        values = responses.load()
        present = ~np.isnan(values).all(axis=0)
        means = np.full((len(values), len(names)), np.nan, np.result_type(values, np.float32))
        for region in np.unique(region_of[present]):
            means[:, region] = values[:, present & (region_of == region)].mean(axis=1, dtype=float)
        return means

    shape = responses.shape[0], len(names)
    return replace(responses, shape=shape, read=read, part=[responses.part, digest(region_of)])


class Brains(Options):
    mask: Path | None = None
    """For NIfTI, GIFTI or CIFTI: a file on the same grid or mesh, whose non-zero places are read.
    With `{run}`, those that all of a subject's runs have. It may hold labels, like `atlas`."""
    atlas: Added[Path | None] = None
    """Labels on the same grid or mesh: NIfTI, .mgz, .annot, .label.gii or .dlabel.nii. Only the
    labelled places within the `mask` are read."""
    regions: Annotated[tuple[str, ...] | dict[int, str] | Path, BeforeValidator(_regions)] = ()
    """The region of each column or sensor. For the labels of an atlas or mask: their names in
    rising order, a mapping such as `{2001: motor}` of those to read, or a lookup table's file.
    Where a header or an atlas has names already, those to read; by default all."""
    average_regions: Added[bool] = False
    """Scores the mean of each region of an image, and not its voxels or vertices."""
    surface: Added[Path | None] = None
    """The shape of each hemisphere, on which maps are drawn: .surf.gii files or FreeSurfer's, such
    as `{hemi}.inflated`. Responses on fsaverage need none."""

    def _check_images(self, responses: Sequence[Path]) -> None:
        given = [x for x in ("mask", "atlas", "average_regions", "surface") if getattr(self, x)]
        images = [path for path in responses if is_image(path)]
        if given and len(images) < len(responses):
            raise InputError(
                f"Only responses in NIfTI, GIFTI or dense CIFTI files can take {listing(given)}."
            )
        if 0 < len(images) < len(responses):
            raise InputError("Give images in every path of `responses`, or in none.")
        if not images and any("hemi" in patterns.fields(path) for path in responses):
            raise InputError("{hemi} is for responses on a surface, such as .func.gii files.")

    def _listed_regions(self, seen: Seen) -> Sequence[str]:
        """For responses that are not images: a name for each column, or the columns to read."""
        regions = self.regions
        if isinstance(regions, Path):
            seen.files.append(regions)
            regions = read_lookup(regions)
        elif isinstance(regions, dict):
            raise InputError("A mapping in `regions` names an atlas's labels. Give a list here.")
        return list(regions.values()) if isinstance(regions, dict) else regions

    def _selection(self, path: Path, places: Sequence[Mapping[str, str]], seen: Seen) -> Selection:
        """From a subject's first image, and the fields of each of that subject's files."""
        run = open_image(path)
        mask, atlas = (_atlas(each, run, places, seen) for each in (self.mask, self.atlas))
        given = [each for each in (atlas, mask) if each]
        if not given and set(run) == {VOLUME} and run[VOLUME].structures is None:
            raise InputError(f"{path}: NIfTI responses need a `mask` or an `atlas`.")
        inside = {name: np.ones(len(part.places), dtype=bool) for name, part in run.items()}
        for each in given:
            inside = {name: own & (each.labels[name] != OUTSIDE) for name, own in inside.items()}
        namer, regions = self._namer(run, atlas, mask), None
        if namer:
            names, regions = namer.names(self.regions), []
            for part, labels in namer.labels.items():
                inside[part] &= np.isin(labels, [label for own, label in names if own == part])
                regions += [names[part, label] for label in labels[inside[part]].tolist()]
            asked = self.regions.values() if isinstance(self.regions, dict) else names.values()
            if empty := sorted(set(asked) - set(regions)):
                note = f"Left out regions of which {path.name} has nothing: {listing(empty)}."
                why = "with no data in the images"
                seen.notes.setdefault("empty regions", Exclusion(note, len(empty), "region", why))
        if not any(own.any() for own in inside.values()):
            raise InputError(
                f"{' with '.join(str(each.path) for each in given)} selects 0 of the "
                f"{sum(map(len, inside.values())):,} voxels or vertices of {path}."
            )
        seen.files += [self.regions] if isinstance(self.regions, Path) else []
        mni = VOLUME in run and (run[VOLUME].mni or any(each.mni for each in given))
        return Selection(run, {k: np.flatnonzero(own) for k, own in inside.items()}, regions, mni)

    def _namer(self, run: Image, atlas: Atlas | None, mask: Atlas | None) -> Atlas | None:
        """What gives the regions. A plain mask of a volume gives none."""
        if atlas or (mask and (self.regions or self.average_regions or mask.is_named)):
            return atlas or mask
        is_plain = VOLUME in run and run[VOLUME].structures is None
        return None if is_plain else Atlas.of_structures(run)

    def _image_subject(self, name: str, runs: Sequence[Run], of: Selection, seen: Seen) -> Subject:
        if self.average_regions:
            regions = list(dict.fromkeys(of.regions or ()))
            return Subject(name, runs, regions, regions)
        shapes = {}
        if self.surface:
            shapes = surface_files(patterns.filled(self.surface, {"subject": name}), of.first)
            seen.files += shapes.values()
        own = sites(of.first, of.chosen, shapes)
        return Subject(
            name, runs, of.regions, own.names, own.coordinates, of.mni, layout=own.layout
        )


def _atlas(
    pattern: Path | None, run: Image, places: Sequence[Mapping[str, str]], seen: Seen
) -> Atlas | None:
    if pattern is None:
        return None
    paths = dict.fromkeys(patterns.filled(pattern, place) for place in places)
    atlas = reduce(Atlas.shared_with, (Atlas.read(path, run) for path in paths))
    seen.files += atlas.files
    if len(paths) > 1:
        shared = sum(int((labels != OUTSIDE).sum()) for labels in atlas.labels.values())
        seen.notes.setdefault(
            f"shared {pattern}",
            f"Only the places that all of a subject's runs have in {pattern.name} are read: "
            f"{shared:,} for the first subject.",
        )
    return atlas
