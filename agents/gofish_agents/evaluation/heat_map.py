"""A tournament's cross-table as a picture."""

import io
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gofish_env import Rules

_CELL_INCHES = 0.95
_MOST_PIXELS = 4000
_NAME_WIDTH = 28


def heat_map(
    cells: Mapping[tuple[str, str], tuple[float, tuple[float, float], int]],
    ratings: Mapping[str, float],
    rules: Rules,
    games: int,
) -> bytes:
    """Draw a PNG, blue where the row's agent takes more than the fair share and red where less.

    Args:
        cells: a win share, its interval and the bad answers of both sides, by the two names.
        ratings: by name, in the order of the rows.
    """
    names = list(ratings)
    fair = 1 / rules.players
    side = max(_CELL_INCHES * len(names), 3)
    figure = Figure(figsize=(side, side), dpi=min(130, _MOST_PIXELS / side))
    axes = figure.add_axes((0, 0, 1, 1))
    shares = np.full((len(names), len(names)), np.nan)
    for (agent, vs), (share, *_) in cells.items():
        shares[names.index(agent), names.index(vs)] = share
    # Each colour spans as much of the way from the fair share to its end as the other does.
    reach = max(0.1, (np.nanmax(shares) - fair) / (1 - fair), 1 - np.nanmin(shares) / fair)
    scale = TwoSlopeNorm(fair, fair * (1 - reach), fair + reach * (1 - fair))
    image = axes.imshow(shares, colormaps["RdBu"].with_extremes(bad="0.8"), scale)
    for (agent, vs), (share, (low, high), bad) in cells.items():
        row, column = names.index(agent), names.index(vs)
        colour = "white" if abs(scale(share) - 0.5) > 0.3 else "black"
        ends = f"{100 * low:.1f}–{100 * high:.1f}"
        axes.text(column, row, f"{share:.1%}", color=colour, ha="center", size=12)
        axes.text(column, row + 0.22, ends, color=colour, ha="center", size=8)
        if bad:
            axes.text(column, row + 0.4, f"{bad:,} bad answers", color=colour, ha="center", size=6)

    wrapped = [textwrap.fill(name, _NAME_WIDTH) for name in names]
    rated = [
        f"{name}\nrating {round(rating):+d}"
        for name, rating in zip(wrapped, ratings.values(), strict=True)
    ]
    slanted: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(names)), wrapped, parse_math=False, **slanted)
    axes.set_yticks(range(len(names)), rated, parse_math=False)
    axes.set_xlabel("opponent" if fair == 0.5 else "opponent in every other seat")
    axes.set_title(
        f"Win share of each row's agent, with its 95% interval\n"
        f"{textwrap.fill(str(rules), 60)}; {games:,} games a pairing",
        size=11,
    )
    bar = figure.colorbar(image, figure.add_axes((1 + 0.2 / side, 0, 0.2 / side, 1)))
    bar.set_ticks([scale.vmin, fair, scale.vmax])  # type: ignore[list-item]
    bar.formatter = PercentFormatter(1, decimals=0)
    bar.set_label(f"win share (fair: {fair:.1%})")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi="figure", bbox_inches="tight")
    return picture.getvalue()
