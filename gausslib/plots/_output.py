"""Display prose, figures and folded solutions as the outputs of a notebook cell.

IPython is imported inside functions: every notebook has it, and `gausslib` does not require it.
"""

import io
from base64 import b64encode
from contextlib import ExitStack, redirect_stdout
from html import escape
from inspect import cleandoc
from itertools import groupby
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

SCREEN_DPI = 96
_CAPTION_STYLE = (
    "max-width: 42rem; padding-left: 1em; border-left: 2px solid gray; font-size: 0.9em"
)


def say(markdown: str) -> None:
    """Display Markdown, which may contain ``$maths$``, as the output of a notebook cell."""
    _display_bundle({"text/markdown": cleandoc(markdown)}, {})


def show(caption: str, *, alt: str) -> None:
    """Display the current figure in a notebook, and close it.

    `caption` is one paragraph of Markdown and may contain ``$maths$``. `alt` describes the image,
    in plain text, to a reader who cannot see it.
    """
    figure = pop_figure(caption, alt)
    display_figure(figure, encode_png(figure), caption, alt)


def pop_figure(caption: str, alt: str) -> Figure:
    """Validate `caption` and `alt`, then remove the current figure from pyplot and return it."""
    for name, text in [("caption", caption), ("alt", alt)]:
        if not text.strip():
            raise ValueError(f"{name} must describe the figure, got blank text")
    if not plt.get_fignums():
        raise ValueError("there is no figure to show: start one with plots.figure()")
    figure = plt.gcf()
    plt.close(figure)
    return figure


def encode_png(figure: Figure) -> str:
    """Render for a high-density screen, as base64. A palette more than halves the size."""
    figure.set(dpi=2 * SCREEN_DPI, facecolor="white")
    canvas, png = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()  # `savefig` would traverse the figure twice, and encode a PNG of its own
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(png, format="png", optimize=True)
    return b64encode(png.getvalue()).decode()


def display_figure(figure: Figure, png: str, caption: str, alt: str, controls: str = "") -> None:
    """Display two outputs: the image followed by the HTML `controls`, then the caption.

    The image is repeated as HTML because JupyterLab gives `image/png` no alt text.
    """
    caption, alt = " ".join(caption.split()), " ".join(alt.split())
    width = round(figure.get_figwidth() * SCREEN_DPI)
    image = f'<img src="data:image/png;base64,{png}" alt="{escape(alt)}" width="{width}">'
    html = f'<div class="slider">{image}{controls}</div>' if controls else image
    _display_bundle(
        {"text/html": html, "image/png": png, "text/plain": alt},
        {"image/png": {"alt": alt, "width": width}},
    )
    say(f'<figcaption style="{_CAPTION_STYLE}">\n\n{caption}\n\n</figcaption>')


def fold_solution() -> None:
    """Collect the remaining outputs of this notebook cell under a fold labelled "Solution".

    The fold is itself an output, so it stays closed when the cell is run. Warnings and errors are
    not folded.
    """
    from IPython.core.getipython import get_ipython
    from IPython.utils.capture import capture_output

    if (shell := get_ipython()) is None:
        return
    redirections = ExitStack()
    captured = redirections.enter_context(capture_output(stdout=False, stderr=False))
    redirections.enter_context(redirect_stdout(_DisplayStream()))

    def display_fold(result: object) -> None:
        shell.events.unregister("post_run_cell", display_fold)
        redirections.close()
        blocks = ["<details><summary>Solution</summary>", *_to_markdown(captured.outputs)]
        # The website reads each derivation's source from the metadata of its output.
        derivations = [
            o.metadata.get("derivation") for o in captured.outputs if "text/latex" in o.data
        ]
        markdown = "\n\n".join([*blocks, "</details>"])
        _display_bundle({"text/markdown": markdown}, {"derivations": derivations})

    shell.events.register("post_run_cell", display_fold)


class _DisplayStream(io.StringIO):
    """Turns printed text into display outputs, which keeps it in order among the others."""

    def write(self, text: str) -> int:
        _display_bundle({"text/plain": text}, {"stream": True})
        return len(text)


def _to_markdown(outputs: list[Any]) -> list[str]:
    """Convert captured outputs to Markdown blocks, joining consecutive printed text."""
    blocks = []
    for is_stream, group in groupby(outputs, key=lambda output: "stream" in output.metadata):
        bundles = [output.data for output in group]
        if is_stream:
            bundles = [{"text/plain": "".join(bundle["text/plain"] for bundle in bundles)}]
        for bundle in bundles:
            text = bundle.get("text/plain", "").rstrip()
            if "image/png" in bundle:
                blocks.append(f"![{text}](data:image/png;base64,{bundle['image/png']})")
            else:
                typeset = bundle.get("text/markdown") or bundle.get("text/latex")
                blocks.append(typeset or f"```text\n{text}\n```")
    return blocks


def _display_bundle(bundle: dict[str, str], metadata: dict[str, Any]) -> None:
    from IPython.display import display

    display(bundle, metadata=metadata, raw=True)
