"""The mean over subjects of targets that correspond, such as one region in everybody's brain."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.data.targets import Targets

GROUP_MEAN = "group-mean"


@dataclass(frozen=True)
class Group:
    mean: Targets
    """Rows by sites: at each site, the mean over the subjects who have it in that row."""
    site_of: np.ndarray
    """For each of the subjects' own columns, its column in `mean`."""

    @classmethod
    def of(cls, targets: Targets) -> "Group":
        from scipy.sparse import csr_array

        site_of, sites = pd.factorize(np.asarray(with_sites(targets).sites))
        shares = csr_array((1 / np.bincount(site_of)[site_of], (np.arange(len(targets)), site_of)))
        total = np.zeros((targets.values.shape[0], len(sites)))
        present, levels = np.zeros(total.shape), np.zeros(len(sites))
        for columns, values in targets.chunks():
            own = np.unique(site_of[columns])
            weights = shares[columns][:, own]
            if targets.gaps:  # Deviations, or an absent subject would take their level with them.
                seen = np.isfinite(values)
                means = values.mean(axis=0, dtype=float, where=seen)
                values = np.where(seen, values - means, 0)
                present[:, own] += seen @ weights
                levels[own] += means @ weights
            total[:, own] += values @ weights
        if targets.gaps:
            total = total / np.where(present > 0, present, np.nan) + levels
        return cls(Targets(total, sites.tolist(), gaps=targets.gaps and not present.all()), site_of)


def with_sites(targets: Targets) -> Targets:
    """The targets with `sites`, once it is plausible that they correspond.

    Ask before any target is left out, since that would shift the order of the rest.
    """
    if targets.sites is not None:
        return targets
    subjects, regions = targets.labels.T
    if targets.coordinates is not None:
        places = np.asarray(targets.coordinates, dtype=float).round(2) + 0.0
        return replace(targets, sites=[f"{x:g},{y:g},{z:g}" for x, y, z in places.tolist()])
    columns = pd.DataFrame({"subject": subjects, "region": regions}).groupby(["region", "subject"])
    for region, sizes in columns.size().groupby("region"):
        if sizes.nunique() > 1:
            where = f" in {region!r}" if region else ""
            raise InputError(
                f"`aligned` needs the same targets for everyone, but{where} subject "
                f"{sizes.idxmin()[1]!r} has {sizes.min():,} and {sizes.idxmax()[1]!r} has "
                f"{sizes.max():,}. Give regions or a common space, or set `aligned: false`."
            )
    ranks = columns.cumcount()
    return replace(targets, sites=[f"{r}:{n}" for r, n in zip(regions, ranks, strict=True)])


def check_group(targets: Targets) -> list[str]:
    """Refuse sites that subjects do not share. Gives a note if one subject would rule the mean."""
    table = pd.DataFrame({"subject": targets.labels[:, 0], "site": targets.sites})
    if (alone := ~table.duplicated("site", keep=False)).mean() > 0.5:
        raise InputError(
            f"`aligned` needs the same targets for everyone, but {alone.sum():,} of the "
            f"{len(table):,} are one subject's alone, such as {table['site'][alone].iloc[0]!r}. "
            "Give regions or a common space, or set `aligned: false`."
        )
    spread = pd.Series(targets.variance**0.5).groupby(table["subject"]).median()
    if spread.max() < 5 * spread.median():
        return []
    return [
        f"The responses of subject {spread.idxmax()!r} vary {spread.max() / spread.median():.0f} "
        "times as much as most others', and so rule the mean. Put everyone's on one scale."
    ]
