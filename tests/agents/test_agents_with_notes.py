"""An agent's own code is how it plays, and its notes are never mixed, wherever it is seated."""

import copy
import random
import threading
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import gofish_env
from gofish_agents import Agent, FunctionAgent, TextAgent, choose, evaluate, load, tournament
from gofish_agents.bots import Bot
from gofish_env import FORFEIT, Batch, Game, GoFishError, Rules, read_records


class Notes:
    """It reads each event once, and fails if its notes are another seat's or another game's."""

    def __init__(self):
        self.heard = []

    def act(self, view, rng):
        if not any(event.kind == "ask" and event.seat == view.seat for event in view.events):
            self.heard = []
        else:
            own = [
                e for e in view.events[len(self.heard) :] if e.kind == "ask" and e.seat == view.seat
            ]
            assert len(own) == 1
        self.heard += view.events[len(self.heard) :]
        assert tuple(self.heard) == view.events
        legal = view.legal_actions()
        return legal[len(self.heard) % len(legal)]


class NoNotes:
    """The same player, which reads the whole view at each ask."""

    name = "Notes"
    thread_safe = True

    def act(self, view, rng):
        legal = view.legal_actions()
        return legal[len(view.events) % len(legal)]


def rng():
    return np.random.default_rng(0)


def scorer():
    return FunctionAgent(lambda seen, masks: masks)


def in_an_environment(agent):
    envs = gymnasium.make_vec("GoFish-v0", 3, rules="small", players=3, opponents=agent)
    envs.reset(seed=0)
    return [envs.step(envs.action_masks().argmax(axis=1))[0].tolist() for _ in range(20)]


def in_a_batch(agent):
    batch = Batch("small", 3, seed=0, players=3)
    return [batch.step(choose(agent, batch, rng())).observation.tolist() for _ in range(30)]


def in_two_games(agent):
    games = [Game(Rules(players=3), seed=seed) for seed in range(2)]
    for move in range(24):
        for game in games:  # it misses some of its turns
            player = agent if move % 8 > 2 else "memory"
            (action,) = {
                choose(player, game, rng()) for _ in range(1 + move % 3)
            }  # or is asked again
            game.step(action)
    return [game.actions for game in games]


def in_pettingzoo(agent):
    env, played = gofish_env.env("small", players=3), []
    for seed in range(2):
        env.reset(seed=seed)
        for _ in env.agent_iter():
            env.step(choose(agent, env, rng()))
        played.append(env.game.actions)
    return played


EVERYWHERE = {
    "evaluated": lambda agent: evaluate(agent, "random", "small", 24, players=3),
    "opponents": lambda agent: evaluate("random", agent, "small", 24, players=3),
    "itself": lambda agent: evaluate(agent, agent, "small", 24),
    "beside a policy": lambda agent: evaluate(agent, scorer(), "small", 24),
    "tournament": lambda agent: tournament([agent, "random"], "small", 12, players=3),
    "environment": in_an_environment,
    "batch": in_a_batch,
    "games": in_two_games,
    "pettingzoo": in_pettingzoo,
}
everywhere = pytest.mark.parametrize("play", EVERYWHERE.values(), ids=EVERYWHERE)


@everywhere
def test_an_agent_that_keeps_notes_plays_as_it_would_alone(play):
    assert play(Notes()) == play(NoNotes())


HEARD = []


def with_notes_on_its_class():
    class Player:
        heard = []  # noqa: RUF012

        def act(self, view, rng):
            return act_on_notes(self.heard, view)

    return Player()


def with_a_number_on_its_class():
    class Player:
        events = 0

        def act(self, view, rng):
            heard = list(view.events[: Player.events])
            Player.events = len(view.events)
            return act_on_notes(heard, view)

    return Player()


def with_global_notes():
    class Player:
        def act(self, view, rng):
            return act_on_notes(HEARD, view)

    return Player()


def with_notes_in_a_closure():
    heard = []
    return SimpleNamespace(act=lambda view, rng: act_on_notes(heard, view))


def act_on_notes(heard, view):
    if not any(event.kind == "ask" and event.seat == view.seat for event in view.events):
        heard.clear()
    heard += view.events[len(heard) :]
    legal = view.legal_actions()
    return legal[len(heard) % len(legal)]


@pytest.mark.parametrize(
    "make",
    [
        with_notes_on_its_class,
        with_a_number_on_its_class,
        with_global_notes,
        with_notes_in_a_closure,
    ],
)
def test_notes_that_copies_would_share_play_alone_or_are_refused(make):
    def in_one_seat(agent):
        env = gymnasium.make("GoFish-v0", rules="small", opponents=agent)
        played = []
        for seed in range(3):
            env.reset(seed=seed)
            while not env.step(env.action_masks().argmax())[2]:
                pass
            played.append(env.unwrapped.game.actions)
        return played

    assert in_one_seat(make()) == in_one_seat(NoNotes())
    assert EVERYWHERE["evaluated"](make()).by_seat == EVERYWHERE["evaluated"](NoNotes()).by_seat
    refusal = "several seats, which all change one '(heard|events|HEARD)'"
    for place in ("opponents", "itself", "environment", "batch", "games", "pettingzoo"):
        with pytest.raises(GoFishError, match=refusal):
            EVERYWHERE[place](make())
    one = make()
    with pytest.raises(GoFishError, match=refusal):
        evaluate(one, copy.copy(one), "small", 24)


def test_a_class_may_hold_tables_generators_and_locks():
    class Player(Notes):
        name = "Notes"
        table = dict.fromkeys(range(10_000))
        draws = random.Random(0)
        lock = threading.Lock()

        def act(self, view, rng):
            with self.lock:
                self.draws.random()
            return super().act(view, rng)

    assert in_an_environment(Player()) == in_an_environment(NoNotes())


def test_an_evaluated_agent_plays_every_game_itself(tmp_path):
    class Locked(Notes):
        lock, asks = None, 0

        def act(self, view, rng):
            self.asks += 1
            return super().act(view, rng)

    agent = Locked()
    agent.lock = threading.Lock()
    result = evaluate(agent, "random", "small", 70, record=tmp_path / "games")
    assert result.win_share == evaluate(NoNotes(), "random", "small", 70).win_share
    games = [(record.game(), record.about["seat"]) for record in read_records(tmp_path / "games")]
    asks = [e for game, seat in games for e in game.events if (e.kind, e.seat) == ("ask", seat)]
    assert (len(games), agent.asks) == (70, len(asks))
    with pytest.raises(GoFishError, match=r"Locked needs a copy .* for_game"):
        evaluate("random", agent, players=3, games=3)


@pytest.mark.parametrize(
    "asking_to_share",
    [
        {"thread_safe": True},
        {"for_game": lambda self: self},
        {"act_batch": lambda self, views, rngs: [self.act(view, None) for view in views]},
    ],
    ids=lambda members: next(iter(members)),
)
@pytest.mark.parametrize("base", [object, Agent])
def test_one_object_is_shared_if_its_author_asks(asking_to_share, base):
    def act(self, view, rng):
        players.add(self)
        return view.legal_actions()[0]

    players = set()
    agent = type("Shared", (base,), {"act": act, **asking_to_share})()
    in_an_environment(agent)
    assert players == {agent}


def test_copies_share_their_generators_and_weights():
    torch = pytest.importorskip("torch")

    class Player(Agent):
        def __init__(self):
            self.parts = {"draws": [random.Random(0), rng()], "net": torch.nn.Linear(1, 1)}
            self.notes = torch.zeros(2)

        def act(self, view, rng):
            raise AssertionError

    agent = Player()
    one, other = agent.for_game(), agent.for_game()
    for ours, theirs in zip(one.parts["draws"], other.parts["draws"], strict=True):
        assert ours.random() != theirs.random()
    assert one.parts["net"].weight is agent.parts["net"].weight
    one.notes += 1
    assert not other.notes.any()


PARENTS = {
    "function": (FunctionAgent, (lambda seen, masks: masks,)),
    "bot": (Bot, ("bot", 0)),
    "text": (TextAgent, (lambda prompts: [""] * len(prompts),)),
}
OVERRIDES = {
    "act": lambda self, view, rng: NoNotes().act(view, rng),
    "act_batch": lambda self, views, rngs: [NoNotes().act(view, None) for view in views],
}


@pytest.mark.parametrize("parent", PARENTS)
@pytest.mark.parametrize("method", OVERRIDES)
def test_a_subclass_plays_by_the_method_that_it_overrides(parent, method):
    base, arguments = PARENTS[parent]
    agent = type("Mine", (base,), {method: OVERRIDES[method]})(*arguments)
    agent.name = "Notes"
    for place in ("evaluated", "environment", "batch", "games"):
        assert EVERYWHERE[place](agent) == EVERYWHERE[place](NoNotes())


def test_a_policy_that_overrides_act_batch_uses_it_for_one_view_too():
    base, arguments = PARENTS["function"]
    agent = type("Mine", (base,), {"act_batch": OVERRIDES["act_batch"]})(*arguments)
    for seed in range(5):
        view = Game(seed=seed).view(0)
        assert agent.act(view, rng()) == NoNotes().act(view, None)


def test_an_attribute_of_the_users_own_declares_nothing():
    class Mine(NoNotes, Agent):
        def __init__(self):
            self.compiled = len

    assert evaluate(Mine(), games=4).win_share == evaluate(NoNotes(), games=4).win_share


def test_an_agent_may_forfeit():
    class Quitter:
        def act(self, view, rng):
            return FORFEIT

    lost, won = evaluate(Quitter(), games=10), evaluate("memory", Quitter(), games=10)
    assert (lost.win_share, lost.forfeits, lost.vs_forfeits) == (0, 10, 0)
    assert (won.win_share, won.forfeits, won.vs_forfeits) == (1, 0, 10)
    assert choose(Quitter(), Game(seed=0), rng()) is FORFEIT
    with pytest.raises(GoFishError, match="Quitter forfeited"):
        choose(Quitter(), Batch(games=2, seed=0), rng())
    env = gymnasium.make("GoFish-v0", seat=0, opponents=Quitter())
    env.reset(seed=0)
    while not (step := env.step(env.action_masks().argmax()))[2]:
        pass
    assert (step[1], step[4]["win_share"]) == (1, 1)


def test_a_populations_members_are_drawn_for_each_seat_of_each_game():
    from gofish_agents.population import Population

    population = Population("both", [load("random"), load("expert")])
    shares = [evaluate("memory", vs, games=4000).win_share for vs in ("random", "expert")]
    assert evaluate("memory", population, games=4000).win_share == pytest.approx(
        np.mean(shares), abs=0.03
    )
    envs = gymnasium.make_vec("GoFish-v0", 200, players=3, seat=0, opponents=population)
    envs.reset(seed=0)
    tables = envs._learners._seated.slots["players"][:, 1:3]
    assert np.unique(tables, axis=0, return_counts=True)[1].tolist() == pytest.approx(
        [50] * 4, abs=20
    )
