import io
import os
import random
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from hypothesis import given

import gofish_env
from gofish_env import Event, Game, GoFishError, Rules
from gofish_env.core.names import card_name
from gofish_env.render.pictures import HEIGHT, WIDTH, paint
from gofish_env.render.renderer import Renderer, table_picture
from gofish_env.render.scene import Face, scene_of
from gofish_env.render.text import table_text
from gofish_env.text.wording import describe
from tests.env.test_hidden_information import twin_deck
from tests.variants import any_rules, every_variant, examples, finished, seeds


def played(rules, deck, dealer, actions):
    game = Game(rules, deck=deck, dealer=dealer)
    for action in actions:
        game.step(action)
    return game


def twins(rules, seed):
    """Two games that look the same from one seat, and that seat."""
    rng, (game, _) = random.Random(seed), finished(rules, seed)
    story = (game.dealer, game.actions[: rng.randint(0, min(len(game.actions), 30))])
    seat = rng.randrange(rules.players)
    deck = twin_deck(rules, game.deck, *story, seat, rng)
    return played(rules, game.deck, *story), played(rules, deck, *story), seat


def first_legal(info):
    return int(info["action_mask"].argmax())


@every_variant
def test_a_seats_picture_hides_what_the_omniscient_one_shows(rules):
    told_apart = 0
    for seed in range(5):
        game, twin, seat = twins(rules, seed)
        assert np.array_equal(table_picture(game, seat), table_picture(twin, seat))
        told_apart += not np.array_equal(table_picture(game, None), table_picture(twin, None))
    assert told_apart


@examples(100)
@given(any_rules(), seeds)
def test_a_seats_scene_and_text_leak_nothing_under_any_rules(rules, seed):
    game, twin, seat = twins(rules, seed)
    assert scene_of(game, seat) == scene_of(twin, seat)
    assert table_text(game, seat) == table_text(twin, seat)


def test_the_suits_of_a_laid_pair_do_not_betray_a_third_card():
    rules = Rules(book_size=2, hand_size=3, ranks=3)
    # Seat 1 is dealt the aces of hearts and spades and a two, or three aces, of which it lays two.
    decks = [4, 2, 8, 3, 0, 5], [4, 1, 8, 2, 0, 3]
    games = [Game(rules, deck=[*top, *sorted({*range(12)} - {*top})]) for top in decks]
    assert [game.laid(1) for game in games] == [[2, 3], [1, 2]]
    assert scene_of(games[0], 0) == scene_of(games[1], 0)


@examples(40)
@given(any_rules(), seeds)
def test_a_scene_holds_the_whole_table_and_can_be_painted(rules, seed):
    game, _, seat = twins(rules, seed)
    for position in (game, finished(rules, seed)[0]):
        scene = scene_of(position, seat)
        assert scene.stock_size == position.stock_size
        for distance, player in enumerate(scene.players):
            other = (seat + distance) % rules.players
            shown = [card_name(rules, card) * (other == seat) for card in position.hand(other)]
            assert ["".join(face) for face in player.hand] == shown
            assert (player.name, len(player.books)) == (f"player_{other}", position.books[other])
        picture = paint(scene)
        assert (picture.shape, picture.dtype) == ((HEIGHT, WIDTH, 3), np.uint8)


@pytest.mark.parametrize(("players", "cards"), [(2, 20), (2, 39), (6, 20)])
def test_every_card_of_a_large_hand_can_be_seen(players, cards):
    scene = scene_of(Game(Rules(players=players), seed=0), None)

    def picture(odd_one):
        hand = tuple(Face("K" if index == odd_one else "2", "♠") for index in range(cards))
        players = (scene.players[0], scene.players[1]._replace(hand=hand), *scene.players[2:])
        return paint(scene._replace(players=players)).astype(int)

    plain = picture(None)
    assert all((abs(picture(index) - plain) > 100).sum() > 30 for index in range(cards))


@pytest.mark.parametrize(
    ("ask", "event", "sentence"),
    [
        ("rank", Event("ask", 0, 2, (5, 5), True, 1, 5), "Ann asks Bo for sixes and gets 2."),
        ("rank", Event("ask", 1, 0, (), True, 0, 0), "Bo asks Ann for aces. Go fish!"),
        ("card", Event("ask", 0, 1, (46,), True, 1, 46), "Ann asks Bo for the Q♥ and gets it."),
        ("rank", Event("draw", 0, 1, (2,), False), "Ann draws a three."),
        ("rank", Event("draw", 0, 1, (), False), "Ann draws 1 card."),
        ("card", Event("draw", 0, 1, (0,), True), "Ann draws and shows the A♣."),
        ("rank", Event("refill", 0, 2, (2, 11), False), "Ann draws 2 cards: 3 Q."),
        ("card", Event("book", 1, 4, (48, 49, 50, 51), True), "Bo lays a book of kings."),
        ("rank", Event("book", 1, 4, (), False), "Bo lays a book face down."),
    ],
)
def test_events_read_as_sentences(ask, event, sentence):
    assert describe(Rules(ask=ask), event, ["Ann", "Bo"]) == sentence


@pytest.mark.parametrize("view", ["seat", "omniscient"])
def test_each_environment_draws_the_view_that_was_asked_for(view):
    keywords = {"players": 3, "render_mode": "rgb_array", "render_view": view}
    aec, gym = gofish_env.env(**keywords), gymnasium.make("GoFish-v0", seat=2, **keywords)
    aec.reset(seed=0, options={"dealer": 0})
    gym.reset(seed=0)
    for env, seat in ((aec, 1), (gym.unwrapped, 2)):
        env.render()[:] = 0  # a frame is the caller's own
        viewer, asker = seat if view == "seat" else None, None if env is aec else seat
        assert np.array_equal(env.render(), table_picture(env.game, viewer, asker))


def test_a_whole_step_holds_every_ask_from_the_seats_own_on():
    game = Game(Rules(players=4), seed=0)
    game.step(game.legal_actions()[0])
    while game.turn != 0:
        game.step(game.legal_actions()[0])
    text = Renderer("ansi", "seat", whole_step=True).render(game, 0)
    assert text.count(" asks ") == len(scene_of(game, 0, 0).asks) == len(game.actions) > 3
    assert Renderer("ansi", "seat").render(game, 0).count(" asks ") == 1


@pytest.mark.parametrize(("players", "count"), [(2, 9), (6, 9), (6, 24)])
def test_every_ask_of_a_long_step_can_be_seen(players, count):
    scene = scene_of(Game(Rules(players=players), seed=0), None)

    def picture(odd_one):
        asks = tuple(
            f"0 asks {1 + (index == odd_one)} for queens: go fish" for index in range(count)
        )
        return paint(scene._replace(asks=asks, news=asks))

    assert not any(np.array_equal(picture(index), picture(None)) for index in range(count))


@pytest.mark.parametrize("keywords", [{"render_mode": "rgbarray"}, {"render_view": "omnisient"}])
def test_a_misspelt_mode_or_view_gets_a_suggestion(keywords):
    with pytest.raises(GoFishError, match="Did you mean"):
        gofish_env.env(**keywords)


def test_gymnasium_records_a_video_of_a_game(tmp_path):
    import imageio_ffmpeg

    env = gymnasium.make("GoFish-v0", rules="small", render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path / "videos"))
    (_, info), over, shown = env.reset(seed=0), False, [env.render()]
    while not over:
        _, _, over, _, info = env.step(first_legal(info))
        shown.append(env.render())
    env.close()
    about, *frames = imageio_ffmpeg.read_frames(tmp_path / "videos" / "rl-video-episode-0.mp4")
    assert (about["size"], about["fps"]) == ((WIDTH, HEIGHT), env.metadata["render_fps"])
    for frame, picture in zip(frames, shown, strict=True):
        assert abs(np.frombuffer(frame, np.uint8) - picture.ravel().astype(int)).mean() < 5


def test_with_no_tkinter_human_mode_warns_once_and_prints_each_position(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gofish_env.render.window", None)
    env = gofish_env.env(render_mode="human")
    with pytest.warns(UserWarning, match="cannot open a window") as caught:  # noqa: PT031
        env.reset(seed=0)
        env.step(env.game.legal_actions()[0])
    assert len(caught) == 1
    assert capsys.readouterr().out.count("Go Fish (classic)") == 2


def test_the_printed_table_spells_suits_that_the_code_page_lacks(monkeypatch):
    monkeypatch.setitem(sys.modules, "gofish_env.render.window", None)
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.warns(UserWarning, match="cannot open a window"):
        gofish_env.env(render_mode="human").reset(seed=0)
    env = gofish_env.env(render_mode="ansi")
    env.reset(seed=0)
    table = env.render().translate(str.maketrans("♣♦♥♠", "cdhs"))
    assert out.buffer.getvalue().decode("cp1252").strip() == table != env.render()


@pytest.fixture
def display():
    """A virtual screen of this test's own."""
    pytest.importorskip("tkinter")
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x800x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


WINDOW = """
import os, pickle, warnings
import numpy as np
from PIL import ImageGrab
import gofish_env
from gofish_env.render.renderer import table_picture

warnings.simplefilter("error", UserWarning)
env = gofish_env.env(render_mode="human")
env.reset(seed=0)
env.step(env.game.legal_actions()[0])
env.render()
screen = np.array(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]))
assert np.array_equal(screen[:640, :960], table_picture(env.game, env.game.turn))
assert pickle.loads(pickle.dumps(env)).game.actions == env.game.actions
env.close()
assert not np.array(ImageGrab.grab(xdisplay=os.environ["DISPLAY"])).any()
"""


def test_human_mode_shows_the_picture_in_a_window_until_it_is_closed(display):
    # Tk keeps its connection for the life of a process, and aborts it when the screen goes.
    done = subprocess.run(
        [sys.executable, "-c", WINDOW], env=os.environ | display, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
