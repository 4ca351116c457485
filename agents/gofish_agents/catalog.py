"""The table of built-in agents. Importing the package enters them in `loading.BUILT_IN`.

They are entered from here because some of them, such as `search`, themselves load agents by name.
"""

import functools

from gofish_agents import cfr, held_out, search
from gofish_agents.bots import bot
from gofish_agents.bots.choosing import STRATEGIES
from gofish_agents.loading import BUILT_IN, BuiltIn
from gofish_agents.neural import champions

AGENTS = {
    **{name: BuiltIn(bot.maker(name), one.summary) for name, one in STRATEGIES.items()},
    "search-v0": BuiltIn(search.search_v0, "samples hidden deals and plays them out"),
    "search-v1": BuiltIn(search.search_v1, "champion-v1, with a search at each move"),
    "search-v2": BuiltIn(search.search_v2, "champion-v2, with a search at each move"),
    "search-v3": BuiltIn(search.search_v3, "champion-v3, with a search at each move"),
    "champion-v0": BuiltIn(champions.champion_v0, "a trained policy, hardest on the bots"),
    "champion-v1": BuiltIn(champions.champion_v1, "eight trained policies, chosen by the rules"),
    "champion-v2": BuiltIn(champions.champion_v2, "one policy for any rules, trained on bots"),
    "champion-v3": BuiltIn(champions.champion_v3, "the strongest policy, for any rules"),
    "robust-v0": BuiltIn(champions.robust, "trained to be hard to exploit"),
    "cfr-v0": BuiltIn(cfr.cfr, "an equilibrium of a two-player small deck, by CFR+"),
    "cheater-v0": BuiltIn(bot.cheater, "sees all cards; for reference only"),
    **{
        name: BuiltIn(functools.partial(held_out.family, name), f"held out: {family.summary}")
        for name, family in held_out.FAMILIES.items()
    },
}

BUILT_IN.add(AGENTS)
