"""Each model's colour, marker and dash, which are the same in every figure."""

from collections import Counter
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

from harness.analysis.results import Results
from harness.analysis.sweeps import is_number

Style = dict[str, Any]
"""Keywords for `Axes.plot`."""

# Okabe and Ito's colours, which stay distinct under colour blindness, and then Paul Tol's. Black
# and grey are kept for controls and means.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#882255", "#999933", "#332288", "#7F4F24"),
)
DASHES = ("--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))
MARKERS = "os^DvPX"
_RAMPS = ("viridis", "copper", "plasma")
_RAMP_STEPS = range(4, 25)  # Fewer values need no order, and more could not be told apart.


def model_styles(results: Results) -> dict[str, Style]:
    """For each model, the keywords of `Axes.plot` that give its colour, marker and dash.

    Colours go by the suite's order, so a model that is added last changes no other's.
    An untrained model is dashed and hollow, in the colour of its trained twin if it has one.
    """
    twins, shades = results.twins, _shades(results)
    owners = [model for model in results.models if model not in twins and model not in shades]
    styles = {model: numbered_style(number) for number, model in enumerate(owners)}
    styles |= {model: numbered_style(0) | {"color": shade} for model, shade in shades.items()}
    scored = (cell for cell in results.cells if cell.status == "ok")
    untrained = (cell.model for cell in scored if cell.record.provenance.get("trained") is False)
    turns = Counter[str]()
    for model in dict.fromkeys(untrained):
        owner = twins.get(model, model)
        turn, style = turns[owner], styles[owner]
        styles[model] = style | {
            "linestyle": DASHES[turn % len(DASHES)],
            "marker": MARKERS[(MARKERS.index(style["marker"]) + turn) % len(MARKERS)],
            "markerfacecolor": "white",
        }
        turns[owner] += 1
    return styles


def numbered_style(number: int) -> Style:
    return {
        "color": _colour(number),
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": "-",
        "markersize": 3.5,
    }


def _shades(results: Results) -> dict[str, str]:
    """Along a sweep of one number, colours run from dark to light."""
    shades: dict[str, str] = {}
    ramps = iter(_RAMPS)
    for sweep in (each for each in results.sweeps if each.kind == "model"):
        own = {model: x for model, x in sweep.entries.items() if model not in results.twins}
        if not own or len(varied := sweep.varied) != 1:
            continue
        settings = sweep.settings(varied[0])
        if sum(map(is_number, settings)) in _RAMP_STEPS and (ramp := next(ramps, None)):
            places = dict(zip(settings, np.linspace(0.05, 0.88, len(settings)), strict=True))
            known = {model: x[varied[0]] for model, x in own.items() if varied[0] in x}
            shades |= {model: to_hex(colormaps[ramp](places[x])) for model, x in known.items()}
    return shades


def _colour(number: int) -> str:
    return COLOURS[number] if number < len(COLOURS) else _more_colours(number.bit_length())[number]


@cache
def _more_colours(bits: int) -> list[str]:
    """Each further colour is the furthest from all before it, of those not pale, grey or garish."""
    cube = np.array(list(product(np.linspace(0, 0.9, 19), repeat=3)))
    strength, lightness = np.ptp(cube, axis=1), cube @ [0.3, 0.6, 0.1]
    cube = cube[(strength > 0.22) & (strength < 0.68) & (lightness < 0.68)]
    colours, nearest = list(COLOURS), np.full(len(cube), np.inf)
    for number in range(2**bits):
        if number == len(colours):
            colours.append(to_hex(cube[nearest.argmax()]))
        distance = ((cube - to_rgb(colours[number])) ** 2 * [3, 4, 2]).sum(axis=1)
        nearest = np.minimum(nearest, distance.round(9))
    return colours
