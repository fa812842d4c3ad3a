"""Notebook output for the book: figures with captions and alt text, sliders and solutions."""

import gc

from ._output import fold_solution, say, show
from ._slider import slider
from ._style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY, ellipse, figure

__all__ = [
    "BLUE",
    "GREEN",
    "GREY",
    "INK",
    "ORANGE",
    "PURPLE",
    "RED",
    "SKY",
    "ellipse",
    "figure",
    "fold_solution",
    "say",
    "show",
    "slider",
]

# The imported modules live as long as the kernel. If the garbage collector traces them, each
# chapter's kernel takes about a second longer to exit.
gc.freeze()
