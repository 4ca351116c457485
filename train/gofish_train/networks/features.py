"""The 48 features of an ask, which are all that the shared network knows of it.

They say nothing of which rank is asked for, and are as many at any table. This definition, in plain
tensor operations, is what an exported model holds. Training and play use its compiled copy in
`gofish_agents.neural.features`, which is tested against it.
"""

import torch
from torch import Tensor

from gofish_env import Layout
from gofish_env.observations import MOST_UNSEEN


def _soft(count: Tensor) -> Tensor:
    """Squeeze a count into [0, 1), with most of the room given to the first few."""
    return count / (count + 2)


def _total(values: Tensor, *axes: int) -> Tensor:
    return values.sum(dim=axes, keepdim=True)


def _mine_and_theirs(by_seat: Tensor) -> tuple[Tensor, Tensor]:
    return by_seat[:1], by_seat[1:]


def ask_features(observations: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
    """Return the rows [batch × actions, features], and which are legal, [batch, actions].

    Every tensor here has the axes [seat, rank, suit, feature, batch], of length 1 where it does not
    vary. Under rank asks, nothing varies by suit. The batch is last because onnxruntime vectorises
    along the last axis alone.
    """
    rules = layout.rules
    batch = observations.shape[0]
    seen = observations.T
    seats = rules.players
    ranks = rules.ranks
    planes = rules.width // rules.ranks
    of_ranks = "_ranks" if rules.ask == "card" else ""

    def fact(name: str, *shape: int) -> Tensor:
        if name not in layout.blocks:  # the `hand` observation has no memory
            return seen.new_zeros(*shape, 1, 1) * seen[:1]
        return seen[layout.blocks[name]].reshape(*shape, 1, -1)

    def whole(name: str, scale: int, *shape: int) -> Tensor:
        return (fact(name, *shape) * scale).round()

    hand = fact("hand", 1, ranks, planes)
    held = _total(hand, 2) if of_ranks else (hand * rules.suits).round()
    booked = whole(f"booked{of_ranks}", rules.suits, 1, ranks, 1)
    # The others know that I hold `told` cards of a rank, and I know that a target holds `sure`.
    told, sure = _mine_and_theirs(whole(f"known{of_ranks}", rules.suits, seats, ranks, 1))
    size = whole("hand_sizes", rules.deck_size, seats, 1, 1)[1:]
    my_books, books = _mine_and_theirs(fact("books", seats, 1, 1))
    my_asks, asks = _mine_and_theirs(fact("asks", seats, ranks, planes))
    my_odds, catch = _mine_and_theirs(fact("odds", seats, ranks, planes))
    my_unseen, unseen = _mine_and_theirs(whole("unseen", MOST_UNSEEN, seats, ranks, planes))
    stock_share = fact("stock", 1, 1, 1)
    stock = (stock_share * rules.deck_size).round()

    legal = (size > 0) & (held >= int(rules.must_hold))
    legal = legal & (hand == 0) if of_ranks else legal
    all_sure = _total(sure, 0)
    at_large = rules.suits - held - all_sure - booked
    unknown_cards = stock + _total(size, 0) - _total(all_sure, 1)
    places = torch.arange(1, seats, device=seen.device).float().reshape(-1, 1, 1, 1, 1)
    is_another = places[:, None] != places  # by target, and then by seat
    other_odds = catch * is_another
    best_books = books.amax(dim=0, keepdim=True)
    others_books = _total(books, 0)
    left = 1 - my_books - others_books
    hand_size = _total(held, 1)
    all_told = _total(told, 1)
    lacked = all_sure * (held == 0)
    columns = (
        # My cards of the rank, and what I have given away.
        held == 1,
        held == 2,
        held == 3,
        told > 0,
        (held - told) / 2,
        2 * my_asks,
        _soft(my_unseen),
        my_odds,
        # The target's.
        catch,
        catch >= 1,
        catch <= 0,
        sure / 2,
        2 * asks,
        _soft(unseen),
        unseen == 1,
        held + sure.clamp(min=1) >= rules.book_size,
        # Everyone else's.
        held + all_sure >= rules.book_size,
        (all_sure - sure) / 2,
        other_odds.sum(dim=1),
        other_odds.amax(dim=1),
        catch[:1],
        2 * (_total(asks, 0) - asks),
        at_large / 3,
        at_large == 0,
        booked / rules.suits,
        (4 * at_large / unknown_cards.clamp(min=1)).clamp(max=2),
        # The target itself.
        size / 10,
        1 / size.clamp(min=1),
        (size - _total(sure, 1)) / 8,
        3 * (books - my_books),
        1 / places,
        places == seats - 1,
        # The stock, my hand, the score, and ranks I lack.
        stock_share,
        stock == 0,
        _soft(stock / 2),
        hand_size / 10,
        _total((held > 0).float(), 1) / 6,
        all_told / 8,
        (hand_size - all_told) / 8,
        3 * (my_books - best_books),
        3 * (my_books - others_books / (seats - 1)),
        left,
        ((my_books - best_books) / left.clamp(min=0.01)).clamp(-1.5, 1.5),
        _total((lacked >= 1).float(), 1) / 4,
        _total((lacked >= 2).float(), 1) / 4,
        _total((lacked >= 3).float(), 1) / 2,
        1 / places[-1:],
        fact("stall", 1, 1, 1),
    )
    shape = (seats - 1, ranks, planes, 1, batch)
    rows = torch.cat([column.float().expand(shape) for column in columns], dim=3)
    by_game = rows.flatten(0, 3).T.reshape(-1, len(columns))
    return by_game, legal.expand(shape).flatten(0, 3).T
