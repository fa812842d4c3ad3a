"""The book's colour-blind-safe style, and its figures and ellipses."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from numpy.typing import ArrayLike

from gausslib.gaussian import Gaussian

# The six hues are from the palette of Okabe and Ito.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#808080"
INK = "#262626"

_WIDTH = 7.0  # inches
_STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.8,
    "axes.prop_cycle": plt.cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "image.cmap": "cividis",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 4.5,
    "mathtext.fontset": "cm",
    "text.color": INK,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "xtick.labelsize": 9,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
    "ytick.labelsize": 9,
}


def figure(
    rows: int = 1, columns: int = 1, *, height: float = 3.2, **options: Any
) -> tuple[Figure, Any]:
    """Switch to the book's style and start a figure as wide as the text.

    `height` is in inches. The other arguments and the result are those of ``plt.subplots``.
    """
    plt.rcParams.update(_STYLE)
    return plt.subplots(rows, columns, **{"figsize": (_WIDTH, height), **options})


def ellipse(
    ax: Axes, mean: ArrayLike, cov: ArrayLike, radius: float = 2.0, **style: Any
) -> Polygon:
    """Draw the points of a two-dimensional Gaussian at `radius` standard deviations.

    A singular `cov` gives a line segment. `style` is that of a matplotlib patch: by default a
    blue outline, which ``fill=True`` shades.
    """
    gaussian = Gaussian(mean, cov)
    if gaussian.dim != 2:
        raise ValueError(f"mean must have 2 entries, got {gaussian.dim}")
    angle = np.linspace(0, 2 * np.pi, 201)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    points = gaussian.mean + radius * circle[:, : gaussian.rank] @ gaussian.factor.T
    patch = Polygon(points, fill=False, edgecolor=BLUE, facecolor=BLUE, linewidth=1.8)
    patch.set(**style)
    ax.add_artist(patch)  # `add_patch` finds the data limits in a Python loop over the edges
    ax.update_datalim(points)
    ax.autoscale_view()
    return patch
