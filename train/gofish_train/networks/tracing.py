"""The legal asks and their features in plain tensor operations, which an exporter can record.

`actor_critic.Asks` gets them from compiled code, which no tracer can follow. This is its slower
twin, and each number must equal that of `gofish_agents.neural.features`.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from gofish_env import Layout
from gofish_env.observations import MOST_UNSEEN


def is_traced() -> bool:
    """Whether `torch.export`, `torch.compile` or `torch.jit.trace` is recording this call."""
    return torch.compiler.is_compiling() or bool(torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]


class DenseAsks:
    """`actor_critic.Asks` with a row for every action, so that no shape depends on the cards.

    Args:
        illegal: the logit of an illegal action. Its row counts in no sum.
    """

    def __init__(self, observations: Tensor, layout: Layout, illegal: float) -> None:
        self.rows, self.legal = _features(observations, layout)
        self._actions, self._illegal = layout.rules.num_actions, illegal
        counted = self.legal.float()[:, None]
        self._shares = counted / counted.sum(dim=2, keepdim=True).clamp(min=1)

    def logits(self, scores: Tensor) -> Tensor:
        return torch.where(self.legal, scores.reshape(-1, self._actions), self._illegal)

    def pick(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(torch.broadcast_tensors(*parts), dim=4).flatten(0, 3)  # type: ignore[no-untyped-call]

    def spread(self, totals: Tensor) -> Tensor:
        return totals[:, None].expand(-1, self._actions, -1).flatten(0, 1)

    def mean(self, rows: Tensor) -> Tensor:
        return (self._shares @ rows.reshape(-1, self._actions, rows.shape[1])).squeeze(1)


def _soft(count: Tensor) -> Tensor:
    return count / (count + 2)


def _total(values: Tensor, *axes: int) -> Tensor:
    return values.sum(dim=axes, keepdim=True)


def _mine_and_theirs(by_seat: Tensor) -> tuple[Tensor, Tensor]:
    return by_seat[:1], by_seat[1:]


def _features(seen: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
    """The rows [batch × actions, features], and which are legal, [batch, actions].

    Every tensor here has the axes [seat, rank, suit, feature, batch], of length 1 where it does not
    vary. Under rank asks, nothing varies by suit. The batch is last because onnxruntime vectorises
    along the last axis alone.
    """
    rules, batch, seen = layout.rules, seen.shape[0], seen.T
    seats, ranks, planes = rules.players, rules.ranks, rules.width // rules.ranks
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
    mystery = stock + _total(size, 0) - _total(all_sure, 1)
    places = torch.arange(1, seats, device=seen.device).float().reshape(-1, 1, 1, 1, 1)
    is_another = places[:, None] != places  # by target, and then by seat
    other_odds = catch * is_another
    best_books, others_books = books.amax(dim=0, keepdim=True), _total(books, 0)
    left = 1 - my_books - others_books
    hand_size, all_told, lacked = _total(held, 1), _total(told, 1), all_sure * (held == 0)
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
        (4 * at_large / mystery.clamp(min=1)).clamp(max=2),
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
