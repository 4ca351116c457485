import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from gofish_train import Config, train
from tests.variants import DATA

BRIEF = Config(
    algorithm="ppo", opponents="memory", steps=512, num_envs=16, curve_games=20, report_games=20
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with mock.patch("gofish_train.runs.curves.draw"):
        train(BRIEF, folder / "one")
        train(BRIEF.replace(seed=1), folder / "one-again")
        train(BRIEF.replace(entropy=0.5, rules={"players": 3}), folder / "_two $x^$ [b]")
    return folder


@pytest.fixture
def runs(trained, tmp_path, monkeypatch):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return "one", "_two $x^$ [b]"


def test_it_shows_what_differs_and_each_result(gofish, runs):
    shown = gofish("compare", *runs, "--out", "curves.pdf")
    assert shown.code == 0
    assert Path("curves.pdf").read_bytes().startswith(b"%PDF")
    assert all(word in shown.out for word in (runs[1], "entropy", "rules.players", "20 games"))
    assert "the fair share is 33.3%" in shown.out
    assert "gae_lambda" not in shown.out
    found = json.loads(gofish("compare", *runs, "--json").out)
    assert found["differences"] == {"entropy": [0.02, 0.5], "rules.players": [2, 3]}
    first = json.loads(Path("one/results.json").read_text())["results"][0]
    metric = found["runs"][0]["results"]["against random-v0 in classic"]
    assert metric == {"value": first["win_share"], "ci95": first["ci95"], "games": 20}
    assert {point["players"] for point in found["runs"][1]["curve"]} == {3}


def test_an_unfinished_run_from_the_first_release_has_a_curve_and_no_results(gofish, runs):
    found = json.loads(gofish("compare", DATA / "formats" / "run-v1", "one", "--json").out)
    assert (bool(found["runs"][0]["curve"]), found["runs"][0]["results"]) == (True, {})


@pytest.mark.parametrize(
    ("arguments", "results", "message"),
    [
        (["absent"], None, "absent holds no run"),
        (["--out", "curves.txt"], None, "must end in .png"),
        ([], '{"version": 1, "results": [{}]}', "results.json: it is damaged"),
        ([], '{"version": 2}', "upgrade"),
        pytest.param([], "[" * 100_000, "it is damaged", id="nested"),
        ([], '{"version": 1, "results": [], "exploitability": NaN}', "it is damaged"),
    ],
)
def test_bad_input_is_refused(gofish, runs, arguments, results, message):
    if results:
        Path("one/results.json").write_text(results)
    refused = gofish("compare", "one", *arguments)
    assert (refused.code, message in refused.err) == (2, True)


@pytest.fixture
def drawn(monkeypatch):
    """The panel of each figure that shows the win share against `memory`."""
    panels, save = [], Figure.savefig

    def saving(figure, *arguments, **keywords):
        for axes in figure.axes:  # one panel shows as much as two, in half the time
            panels.append(axes) if "memory" in axes.get_title() else axes.remove()
        save(figure, *arguments, **keywords)

    monkeypatch.setattr(Figure, "savefig", saving)
    return panels


def test_seeds_become_a_mean_in_a_band_above_the_fair_share(gofish, runs, drawn):
    found = json.loads(gofish("compare", "one", "one-again", "--json").out)
    (group,) = found["groups"]
    assert (group["name"], group["runs"]) == ("one*", ["one", "one-again"])
    name = "against memory-v0 in classic"
    first, second = (run["results"][name] for run in found["runs"])
    values = [first["value"], second["value"]]
    seeds = stats.t.interval(0.95, 1, scale=stats.sem(values))[1] if len({*values}) > 1 else 0
    deals = np.mean([np.ptp(one["ci95"]) / 2 for one in (first, second)])
    margins = np.hypot(seeds, deals) * np.array([-1, 1])
    assert group["results"][name]["ci95"] == pytest.approx(np.mean(values) + margins)

    by_seed = [
        [point["value"] for point in run["curve"] if "memory" in point["measure"]]
        for run in found["runs"]
    ]
    (axes,) = drawn
    mean, fair = axes.lines
    assert mean.get_ydata() == pytest.approx(np.mean(by_seed, axis=0))
    assert {*axes.collections[0].get_paths()[0].vertices[:, 1]} == {*np.ravel(by_seed)}
    assert list(fair.get_ydata()) == [0.5, 0.5]
    assert axes.yaxis.get_major_formatter()(0.5).endswith("%")


def test_a_folder_of_runs_stands_for_them_all(gofish, runs, drawn):
    groups = json.loads(gofish("compare", ".", "--json").out)["groups"]
    assert [group["runs"] for group in groups] == [[runs[1]], ["one", "one-again"]]


@pytest.mark.filterwarnings("error")
def test_twenty_runs_with_odd_names_each_get_a_line_of_their_own(gofish, runs, drawn, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    odd = ["_a", r"\$x^\$", "$x^$", "小", "bad\udcffbyte", "two\nlines\x1b[2J", "long" * 60]
    names = [*odd, *map(str, range(20 - len(odd)))]
    for name in names:
        Path(name).symlink_to("one")
    shown = gofish("compare", *names)
    assert (shown.code, "\x1b" in shown.out) == (0, False)
    assert max(map(len, shown.out.splitlines())) <= 80
    axes = drawn[0]
    assert len({(one.get_color(), one.get_linestyle()) for one in axes.lines[:-1]}) == 20
    labels = [text.get_text().replace(r"\$", "$") for text in axes.get_legend().get_texts()]
    assert labels[:6] == [*odd[:3], r"\u5c0f", r"bad\udcffbyte", r"two\nlines\x1b[2J"]
    assert labels[6].replace("\n", "") == odd[6]


def test_a_picture_is_replaced_only_when_asked(gofish, runs):
    Path("mine.svg").write_text("a tournament")
    assert gofish("compare", "one", "--out", "mine.svg").code == 2
    assert Path("mine.svg").read_text() == "a tournament"
    assert gofish("compare", "one", "--out", "mine.svg", "--overwrite").code == 0
    assert "<svg" in Path("mine.svg").read_text()
