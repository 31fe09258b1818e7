"""Responses from NIfTI images, through a mask."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.api import InputError, blaming

from .extra import neuro
from .responses import Responses

_MNI_CODE = 4


@dataclass(frozen=True, eq=False)
class Mask:
    """The voxels to read from NIfTI images, in the order that nilearn reads them."""

    path: Path
    image: Any
    labels: np.ndarray
    coordinates: np.ndarray
    """In the images' world space, in millimetres."""
    mni: bool
    """Whether the header calls that space MNI."""

    @classmethod
    def read(cls, path: Path) -> "Mask":
        nibabel = neuro("nibabel")
        with blaming(path):
            image = nibabel.squeeze_image(nibabel.load(path))
            values = np.nan_to_num(np.asarray(image.dataobj))
        if values.ndim != 3:
            raise InputError(f"{path}: a mask has 3 axes, but this has shape {values.shape}.")
        inside, labels = values != 0, values[values != 0]
        if not inside.any():
            raise InputError(f"{path}: the mask selects 0 of its {values.size:,} voxels.")
        if labels.min() < 0.5 or np.abs(labels - labels.round()).max() > 0.01:
            raise InputError(
                f"{path}: a mask holds 0 and whole positive numbers, but this has values from "
                f"{labels.min():g} to {labels.max():g}. Threshold it first."
            )
        places = nibabel.affines.apply_affine(image.affine, np.argwhere(inside))
        binary = nibabel.Nifti1Image(inside.astype(np.uint8), image.affine)
        space = image.header.get("sform_code") or image.header.get("qform_code")
        return cls(path, binary, labels.round().astype(int), places, bool(space == _MNI_CODE))

    def open(self, path: Path) -> tuple[Responses, float]:
        """An image's responses, and the time between scans that its header states."""
        with blaming(path):
            image = neuro("nibabel").load(path)
        if len(image.shape) != 4:
            raise InputError(f"{path}: a run has 4 axes, but this has shape {image.shape}.")
        fix = "Resample the mask to the image, for instance with nilearn.image.resample_to_img."
        if image.shape[:3] != self.image.shape:
            raise InputError(
                f"{self.path}: the mask has shape {self.image.shape}, but {path} has "
                f"{image.shape[:3]}. {fix}"
            )
        if not np.allclose(image.affine, self.image.affine, atol=1e-3):
            ours, theirs = (x.affine[:3].round(3).tolist() for x in (self.image, image))
            raise InputError(
                f"{self.path}: the mask has the affine {ours}, but {path} has {theirs}. {fix}"
            )

        def read() -> np.ndarray:
            mask = neuro("nibabel").Nifti1Image(np.asarray(self.image.dataobj), image.affine)
            return neuro("nilearn.masking").apply_mask(path, mask, ensure_finite=False)

        unit = 1e-3 if image.header.get_xyzt_units()[1] == "msec" else 1.0
        responses = Responses(path, (image.shape[3], len(self.labels)), read, self.path)
        return responses, float(image.header.get_zooms()[3]) * unit
