"""A tournament's cross-table as a picture."""

import io
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

if TYPE_CHECKING:
    from gofish_agents.evaluation.tournaments import Tournament

_CELL_INCHES, _MOST_PIXELS, _NAME_WIDTH = 0.95, 4000, 28


def heat_map(tournament: "Tournament") -> bytes:
    """A PNG, blue where the row's agent takes more than the fair share and red where less."""
    names, fair = tournament.agents, 1 / tournament.rules.players
    side = max(_CELL_INCHES * len(names), 3)
    figure = Figure(figsize=(side, side), dpi=min(130, _MOST_PIXELS / side))
    axes = figure.add_axes((0, 0, 1, 1))
    shares = np.full((len(names), len(names)), np.nan)
    for (agent, vs), cell in tournament.table.items():
        shares[names.index(agent), names.index(vs)] = cell.win_share
    # Each colour spans as much of the way from the fair share to its end as the other does.
    reach = max(0.1, (np.nanmax(shares) - fair) / (1 - fair), 1 - np.nanmin(shares) / fair)
    scale = TwoSlopeNorm(fair, fair * (1 - reach), fair + reach * (1 - fair))
    image = axes.imshow(shares, colormaps["RdBu"].with_extremes(bad="0.8"), scale)
    for (agent, vs), cell in tournament.table.items():
        row, column = names.index(agent), names.index(vs)
        colour = "white" if abs(scale(cell.win_share) - 0.5) > 0.3 else "black"
        ends = f"{100 * cell.ci95[0]:.1f}–{100 * cell.ci95[1]:.1f}"
        axes.text(column, row, f"{cell.win_share:.1%}", color=colour, ha="center", size=12)
        axes.text(column, row + 0.22, ends, color=colour, ha="center", size=8)

    wrapped = [textwrap.fill(name, _NAME_WIDTH) for name in names]
    rated = [
        f"{name}\nrating {round(rating):+d}"
        for name, rating in zip(wrapped, tournament.ratings.values(), strict=True)
    ]
    slanted: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(names)), wrapped, parse_math=False, **slanted)
    axes.set_yticks(range(len(names)), rated, parse_math=False)
    axes.set_xlabel("opponent" if fair == 0.5 else "opponent in every other seat")
    axes.set_title(
        f"Win share of each row's agent, with its 95% interval\n"
        f"{textwrap.fill(str(tournament.rules), 60)}; {tournament.games:,} games a pairing",
        size=11,
    )
    bar = figure.colorbar(image, figure.add_axes((1 + 0.2 / side, 0, 0.2 / side, 1)))
    bar.set_ticks([scale.vmin, fair, scale.vmax])  # type: ignore[list-item]
    bar.formatter = PercentFormatter(1, decimals=0)
    bar.set_label(f"win share (fair: {fair:.1%})")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi="figure", bbox_inches="tight")
    return picture.getvalue()
