"""`view.parse`, and the reader that it shares with the terminal table."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gofish_env import Event, Game, GoFishError, Rules
from gofish_env.core.names import want_name, want_symbol
from gofish_env.text.answers import read_ask
from gofish_env.text.prompts import form, player_names
from gofish_env.text.wording import describe
from tests.variants import any_rules, examples, finished, seeds

TWO, FOUR = ["Me", "Finn"], ["Me", "Finn", "Coral", "Gill"]


@pytest.fixture(scope="module")
def view():
    """Seat 0 of four, which may ask anyone for anything."""
    return Game(Rules(players=4, must_hold=False), seed=0).view(0)


@pytest.mark.parametrize(
    "answer",
    [
        "Player 2, any queens?",
        "**Player 2, do you have any Queens?**",
        "player_2: Q",
        "P2 Q",
        "Player two, have you got a queen?",
        "I\u2019ll ask Player 2 for a Q, please.",
        "Player 0 asks Player 2 for queens.",
        "Player 2? Any queens? Good luck!",
        "Okay, let me ask Player 2 for queens.",
        "Player 2, do you have any queens in your hand?",
        'Kings are gone, and this is safest: "Player 2, any queens?"',
        "Player: 2\nRank: Q",
        "I could ask Player 1 for kings, but he has none.\n\nPlayer 2, any queens?\n",
        "Player 1, any kings? No, he drew nothing. Player 2, any queens?",
        "Since I hold two kings and three queens, I will ask Player 2 for queens.",
        "I ask Player 2 for queens because Player 1 asked him for kings.",
        "Player 1, any kings?\nFinal answer: Player 2, any queens?",
        "Kings are gone, so my answer is: Player 2, any queens?",
        "<think>Player 1, any kings?</think>Player 2, any queens?<|im_end|>",
        "Not kings <answer>Player 2, any queens?</answer>",
        "$\\boxed{\\text{Player 2, any queens?}}$",
        '{"player": 2, "rank": "Q"}',
        '{"reason": "Player 1, any kings? No.", "rank": "queens", "target": "Player 2"}',
        'Kings are gone.\n```json\n{\n  "action": {"seat": 2, "want": "Q"}\n}\n```',
        '{"move": "Player 2, any queens?"}',
        '<tool_call>{"name": "step", "arguments": {"answer": "Player 2, any queens?"}}</tool_call>',
        "My hand:\n- 5\n- Q\n- K\n\nPlayer 2, any queens?",
        "Since Player 1 doesn't have kings, my ask is:\n\n**Player 2, any more queens?**",
        "Player 1 can't have kings so I should ask Player 2 if they have any queens.",
        "I'll see if he has them:\nPlayer 2, got any queens?<end_of_turn>",
        "Kings are gone.\n**Final Answer:**\nPlayer 2: Q",
        "[THINK]Player 1, any kings?[/THINK]The best move is to ask Player 2 for queens.",
        '{"player_to_ask": 2, "rank_to_ask": "Q"}',
        "Kings? " * 10**5 + "\nPlayer 2, any queens?",
    ],
    ids=lambda answer: answer[:30],
)
def test_it_reads_the_final_answer_as_models_write_it(view, answer):
    assert view.ask_of(view.parse(answer)) == (2, 11)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        *[
            (answer, "not end with an ask")
            for answer in (
                *("", " \n", "?", "My answer is:", "Hand sizes:\nPlayer 1: 5"),
                *("I must not say: Player 2, any queens?", "Wrong answer: Player 2, any queens?"),
                *("A bad move would be:\nPlayer 1, any kings?", "Let me think.\n1. My hand.\n2."),
                *("I have to choose. A", 'Last turn Player 1 said: "Player 3, any kings?"'),
                *("Player 2, any queens? No, wait.", "If that fails:\nPlayer 1, any kings?"),
                "Other options I considered:\n- Player 1, any kings?\n- Player 1, any kings?",
            )
        ],
        *[
            (answer, "did not understand")
            for answer in (
                *("1J", "Player 1J", "Player 1, any 11s?", "Player -1, any queens?", "Go fish!"),
                *("Player 2 has queens.", "I will not ask Player 2 for queens."),
                *("Player 2, any queens or kings?", '"Player 1, any kings?" was his ask.'),
                *("Player 1 asks Player 2 for queens.", "I will ask Player 2 for a"),
                *('{"action": 4}', '{"player": 2, "want": 4}', '{"player": 2, "rank": 11}'),
                *('{"player": 2, "rank": null}', "Player NUMBER, any RANK?", '{"x":' * 1500 + "}"),
                *("Player 1 got a king.", "Player 1: three cards", "Player 1: 10%"),
                *("~~Player 1, any kings?~~", "Player 2 has queens, e.g. Player 1, any kings?"),
                "History:\nPlayer 0 asks Player 1 for kings.",
                "Player 0: 3 cards, 1 book (threes)\nPlayer 1: 2 cards,",
                'Do not play {"player": 2, "rank": "Q"}',
            )
        ],
        *[
            (answer, "more than one rank")
            for answer in (
                *("Player 2: Q K", "Player 2, A K", "any 2 queens?", "queens 2", "2/Q"),
                "Player 2, any kings? Player 2, any queens?",
                "1. Player 2, any kings?\n2. Player 2, any queens?",
                '{"player": 2, "rank": "K", "rank": "Q"}',
            )
        ],
        *[
            (answer, "more than one player")
            for answer in (
                *("Player 1, Player 2, any queens?", '{"player": 1, "to": 2, "rank": "K"}'),
                "Player 2, any queens?\n\nIf that fails, I will ask Player 1 for kings.",
                "Player 2, any queens?\nor\nPlayer 1, any kings?",
                "Player 2, any queens?\nGo fish!\nPlayer 1: Do you have any kings?",
                "Option A: Player 2, any queens?\nIt is safe.\nOption B: Player 1, any kings?",
                "Player 2, any queens? That should work. After it, I'll ask Player 1 for kings.",
            )
        ],
        ("<thinking>Let me see. Player 2, any queens?", "stops before its thinking"),
        ('{"reason": "He drew. Player 1, any kings?', "stops before its JSON"),
        ("2 3", "could be the player"),
        ("<think>Player 2, any queens?", "stops before its thinking"),
        ("Any queens?", "named no player"),
        ('{"player": 2}', "named no rank"),
        ("Player 4, any queens?", "no player 4"),
        ("Player 0, any queens?", "cannot ask yourself"),
        (None, "is text"),
        (3, "is text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_it_never_guesses(view, answer, reason):
    with pytest.raises(GoFishError, match=reason):
        view.parse(answer)


ASK, OTHER = "Player 2, any queens?", "Player 1, any kings?"
THINKING = {
    "tags": ("<think>\n", "</think>"),
    "gpt-oss": (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
    ),
    "gpt-oss, decoded": ("analysis", "assistantfinal"),
    "gemma": ("<|channel>thought\n", "<channel|>"),
    "medgemma": ("<unused94>thought\n", "<unused95>"),
}


@pytest.mark.parametrize(("start", "end"), THINKING.values(), ids=THINKING)
def test_thinking_is_never_played_and_the_ask_after_it_is(view, start, end):
    thought = f"We need an ask.\n{OTHER}"
    for answer in (f"{start}{thought}{end}{ASK}", f"{thought}{end}{ASK}<|return|>"):
        assert view.ask_of(view.parse(answer)) == (2, 11)
    with pytest.raises(GoFishError, match="stops before its thinking"):
        view.parse(start + thought)


@pytest.mark.parametrize(
    "answer",
    [
        f"I don't have any information yet:\n{ASK}",
        f"Player 1 hasn't asked for them, and I do not know who has them:\n\n{ASK}",
        f"If Player 2 has them, I get a book:\n{ASK}",
        f"Nothing is known, which is bad for me:\n{ASK}",
        f"I don't know yet: {ASK}",
        f"There is no other option, in the form that the prompt asks:\n{ASK}",
        f"Following the example format:\n{ASK}",
        f"Sure!\n{ASK}\nYour move",
        f"{OTHER} No, {ASK}",
        f"{OTHER}\nI changed my mind.\n{ASK}",
        f"A bad move would be:\n{OTHER}\nMy ask:\n{ASK}",
        f"My options:\n1. Ask Player 1 for kings.\n2. Ask Player 2 for queens.\n\n{ASK}",
        f"Player 1? He has five cards.\n{ASK}",
        f"Player 0: {ASK}",
        f"{ASK}\n\nI hold two queens and one king, so this may complete a book.",
        f"{ASK} Let me know if you have any! 🎣",
        f"{ASK}\n(I'll wait for your reply.)",
        f"{ASK}\nMaybe I'll get lucky, because Player 1 asked for kings and",
        f"I hold two.\n{ASK}\nAsking Player 2 for queens is not a bad idea.",
        f"{ASK}\nNo, go fish!",
        f"{ASK}<turn|>",
        "I ask Player 2 for queens, hoping to complete a book. It is my best chance.",
        f"{OTHER} Actually, {ASK}",
        f"{OTHER}\nWait, I don't hold kings.\n{ASK}",
        f"{OTHER} No wait, I'll ask Player 2 for queens instead.",
        f"Answer: {ASK}\n\nOther options I considered:\n- {OTHER}",
        f"Answer: {ASK}\nGo fish!\n{OTHER}",
    ],
)
def test_one_clear_ask_is_read_whatever_is_said_around_it(view, answer):
    assert view.ask_of(view.parse(answer)) == (2, 11)


@pytest.mark.parametrize(
    "answer",
    [
        f"{ASK}\n\nOther options I considered:\n- Player 3, any aces? Too risky.\n- {OTHER}",
        f"{ASK}\n\nOther options I considered:\n* {OTHER}",
        f"{ASK}\n\nPlayer 2 says go fish. I draw a king.\n\n{OTHER}",
        f"{ASK}\nNo, I don't.\n{OTHER}",
        f"{ASK}\nOops, go fish!\n{OTHER}",
        f"{ASK}\n(Wait for the reply.)\n{OTHER}",
        f"{ASK}\nYes, here you are.\nPlayer 2, any kings?",
        f"Hi there, Player 2, any queens for your old friend?\nGo fish!\n{OTHER}",
        f"<think>Yes.</think>{ASK}\nGo fish!\n<think>Again.</think>{OTHER}",
        f"Answer: {ASK}\nGo fish!\nAnswer: {OTHER}",
        f"{ASK}\n" + "It is a fine day.\n" * 5000 + OTHER,
        f"{ASK} Actually, make that kings.",
        f"{ASK} Kings would be better.",
        f"{ASK}\nI think the smarter play is to ask Player 1 for kings.",
        f"{ASK}\nPlayer 4, any queens?",
        f"{ASK} That would be a mistake.",
        f"Answer: {ASK}\nWait, I hold none.",
        f"Okay, let me think. I hold queens.\n{ASK}\nHmm, is that right?",
        f"Okay, let me think. I hold queens.\n{ASK}\nBut Player 1 has just drawn.",
        f"Okay, let me think. I hold queens.\n{ASK}\nThat depends on whether he",
    ],
    ids=lambda answer: answer[:70],
)
def test_two_asks_or_an_unsettled_one_are_refused(view, answer):
    with pytest.raises(GoFishError, match="End your answer with one ask"):
        view.parse(answer)


@pytest.mark.parametrize(
    ("line", "names", "target", "rank"),
    [
        *[
            (line, TWO, None, 6)
            for line in ("7", "sevens", " Seven ", "7s", "7's", "a seven", "\uff17")
        ],
        *[(line, TWO, None, 11) for line in ("q", "Q", "queens", "Do you have any queens?")],
        *[(line, TWO, None, 0) for line in ("a", "an ace", "aces", "a of spades")],
        *[(line, FOUR, 2, 11) for line in ("2 queens", "2 q", "coral q", "Co, any queens?")],
        *[(line, FOUR, 3, 11) for line in ("ask Gill for queens", "queens from 3", "player 3: Q")],
        ("3 of hearts", FOUR, None, 2),
        ("2 3 of hearts", FOUR, 2, 2),
        ("ask 2 for 3", FOUR, 2, 2),
        ("2", FOUR, None, 1),
        ("1 10", FOUR, 1, 9),
        ("1 2", FOUR, 1, 1),
        ("1 a", FOUR, 1, 0),
        ("sixes", TWO, None, 5),
        ("player coral", FOUR, 2, None),
    ],
)
def test_asks_are_read_as_people_type_them(line, names, target, rank):
    assert read_ask(line, Rules(players=len(names)), 0, names) == (target, rank)


@pytest.mark.parametrize(
    ("line", "target", "card"),
    [
        *[(line, None, 10) for line in ("3 of hearts", "3h", "3♥", "3 ♥️", "the three of hearts")],
        *[(line, 2, 10) for line in ("2 3 of hearts", "2 3h", "coral 3♥", "3h coral")],
        ('{"suit": "hearts", "player": 2, "rank": 3}', 2, 10),
        ("as", None, 3),
        ("a c", None, 0),
        ("1 10d", 1, 37),
    ],
)
def test_exact_cards_are_read_too(line, target, card):
    assert read_ask(line, Rules(players=4, ask="card"), 0, FOUR) == (target, card)


@pytest.mark.parametrize(
    ("line", "changes", "advice"),
    [
        *[(line, {}, "did not understand") for line in ("11", "0", "²³", "x" * 9999)],
        *[(line, {}, "more than one rank") for line in ("7 8 9", "j q", "7 2")],
        ("5 queens", {}, "no player 5"),
        ("queens", {"ask": "card"}, "one exact card"),
        *[(line, {"ask": "card"}, "one exact card") for line in ("any 7s?", "ask 2 for 7s")],
        ("qh qs", {"ask": "card"}, "more than one card"),
        ("kings", {"ranks": 12}, "no kings"),
        ("2 of spades", {"ask": "card", "suits": 2, "book_size": 2}, "no ♠"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_slips_get_advice(line, changes, advice):
    with pytest.raises(GoFishError, match=advice):
        read_ask(line, Rules(players=4, **changes), 0, FOUR)


def wordings(view, target, want):
    rules, names = view.rules, player_names(view.rules)
    name, symbol = want_name(rules, want), want_symbol(rules, want)
    in_form = form(rules).replace("NUMBER", str(target))
    told = describe(rules, Event("ask", view.seat, 0, (), True, target, want), names)
    return [
        in_form.replace("the CARD", name).replace("RANK", name),
        in_form.replace("CARD", symbol).replace("RANK", symbol),
        f"{view.text()}\nI ask {names[target]} for {name}.",
        told.removesuffix(" Go fish!"),
        json.dumps({"player": target, rules.ask: symbol}),
    ]


@examples(40)
@given(any_rules(), seeds)
def test_every_legal_asks_wording_parses_back_and_no_other_does(rules, seed):
    whole, rng = finished(rules, seed)[0], random.Random(seed)
    game = Game(rules, deck=whole.deck, dealer=whole.dealer)
    for action in whole.actions[: rng.randrange(min(30, len(whole.actions)) or 1)]:
        game.step(action)
    view = game.view(game.turn)
    legal = view.legal_actions()
    for action in legal:
        assert {view.parse(answer) for answer in wordings(view, *view.ask_of(action))} == {action}
    for action in sorted({*range(rules.num_actions)} - {*legal})[::5]:
        with pytest.raises(GoFishError, match=r"has no cards|You hold|game is over"):
            view.parse(wordings(view, *view.ask_of(action))[0])
    with pytest.raises(GoFishError, match=r"not your turn|game is over"):
        game.view((game.turn + 1) % rules.players).parse("Player 0, any aces?")


@examples(200)
@given(
    st.lists(
        st.sampled_from([*'{}":,.\n 123aQ♥', "player ", "f\u0131ve", "\u0662", "rank", "for "])
        | st.text(max_size=2)
    )
)
def test_any_text_gives_a_legal_action_or_a_message(view, pieces):
    try:
        action = view.parse("".join(pieces))
    except GoFishError:
        return
    assert action in view.legal_actions()


def test_with_one_opponent_an_answer_need_not_name_it():
    view = Game(Rules(must_hold=False), seed=0).view(0)
    assert view.parse("4") == view.parse("Any fours?") == view.action(1, 3)
    with pytest.raises(GoFishError, match="no player 2"):
        view.parse("Player 2, any fours?")


def test_text_is_never_taken_for_an_index(view):
    for want in ("4", "Q", " 4.0"):
        with pytest.raises(GoFishError, match=r"view\.parse"):
            view.action(1, want)
    with pytest.raises(GoFishError, match="one integer"):
        view.ask_of("4")
