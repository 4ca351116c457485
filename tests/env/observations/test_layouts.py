"""`Layout.by_want`, and layouts as values."""

import pickle

import numpy as np
import pytest

from gofish_env import Game, Layout, Rules
from tests.variants import OBSERVATIONS, every_variant


@every_variant
@pytest.mark.parametrize("observation", [name for name in OBSERVATIONS if name != "sorted"])
def test_relabelling_the_ranks_permutes_the_rows_of_by_want(rules, observation):
    rules = rules.replace(hand_size=min(rules.cards_each, 4))
    rng, layout = np.random.default_rng(0), Layout(rules, observation)
    ranks, per_rank = rng.permutation(rules.ranks), rules.width // rules.ranks
    wants = (ranks[:, None] * per_rank + np.arange(per_rank)).ravel()
    # Books are laid lowest rank first, so the deal must make none.
    game = next(game for seed in range(999) if not any((game := Game(rules, seed)).books))
    twin = Game(
        rules, deck=[ranks[c // rules.suits] * rules.suits + c % rules.suits for c in game.deck]
    )
    for _ in range(12):
        if not game.over:
            seen, relabelled = (one.view(0).observation(observation) for one in (game, twin))
            action = int(rng.choice(game.legal_actions()))
            game.step(action)
            twin.step(action - action % rules.width + wants[action % rules.width])
    np.testing.assert_allclose(relabelled[layout.by_want][wants], seen[layout.by_want], atol=1e-6)
    assert set(layout.by_want.ravel()) == set(range(layout.size))


def test_a_row_holds_the_wants_own_numbers_and_then_the_rest():
    assert Layout("classic", "hand").by_want[2].tolist() == [2, 15, *range(26, 33)]


def test_equal_layouts_are_equal():
    layout = Layout("classic", "history")
    assert {layout, Layout(Rules(), "history-v0", 32), pickle.loads(pickle.dumps(layout))} == {
        layout
    }
    assert layout not in (Layout("pairs", "history"), Layout("classic", "history", 8), None)
