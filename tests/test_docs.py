"""The manual's code runs, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

import gofish_env
from gofish_agents import load
from gofish_train.bench.tasks.suite import TASKS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


RESULTS = {
    "README.md": ["rewards.shape == (1024,)", "'champion-v2 against memory-v0' in printed"],
    "getting-started.md": ["reward in (-1, 1)", "result.ci95[0] < 0.587 < result.ci95[1]"],
    "benchmark.md": [
        "train(task := Task(TASKS['duel-v2'], 0, 1024, None), 0, 1024).observation == 'summary-v0'",
        "task.steps_left < 256",
    ],
    "environments.md": [
        "learn_from.any() and not learn_from.all()",
        "(blocks['odds'].shape, rows.shape) == ((256, 2, 13), (256, 13, 18))",
    ],
    "evaluation.md": [
        "result.ci95[0] < 0.392 < result.ci95[1]",
        "0 < lead.low < one.win_share - other.win_share < lead.high",
        "len(open('expert.csv').readlines()) == 1 + 1000",
    ],
    "exploitability.md": [
        "round(found.exploitability, 7) == 0.0654662",
        "solution.value[0] < 0.04097 < solution.value[1] < solution.value[0] + 0.002",
    ],
    "extending.md": [
        "type(policy.module) is Net",
        "load('runs/own').name == 'runs/own/policy.onnx'",
        "load('runs/shaped').provenance['config']['reward'].endswith(':shape')",
    ],
    "language-models.md": ["env.done", "result.games == 20"],
    "loading.md": ["len(game.actions) == 1", "printed.count(' against random-v0') == 5"],
    "onnx.md": ["'policy.onnx against random-v0' in printed"],
    "openspiel.md": ["abs(float(printed.split()[0]) - float(printed.split()[1])) < 1e-9"],
    "rules.md": ["sum(game.books) == 26", "abs(sum(game.returns())) < 1e-9"],
    "search.md": [
        "{*np.flatnonzero(probs[view.seat])} == {*view.hand}",
        "all(world.view(view.seat) == view for world in worlds)",
    ],
    "tools.md": [
        "20 < len(lost) == len(list(read_records('lost.jsonl'))) < 60",
        "load('dqn.safetensors').rules.players == 2",
        "a2c.num_timesteps >= 256",
    ],
    "tournaments.md": ["cell.ci95[0] < 0.392 < cell.ci95[1]"],
    "training.md": ["policy.provenance['steps'] == 2048", "'win_share/memory-v0' in printed"],
}
"""What holds once a page's Python has run. The win shares are those that the manual gives."""

# The architecture page's blocks are files of the package, which test_additions.py plays.
RUN = [page for page in PAGES if python_blocks(page) and page.name != "architecture.md"]


@pytest.mark.parametrize("page", RUN, ids=lambda page: page.name)
def test_a_pages_python_gives_what_the_page_says(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for number, block in enumerate(python_blocks(page), 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), names)
    names |= {"printed": capsys.readouterr().out, "load": load, "TASKS": TASKS}
    assert [claim for claim in RESULTS[page.name] if not eval(claim, names)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_citation_names_this_version():
    assert f"\nversion: {gofish_env.__version__}\n" in (ROOT / "CITATION.cff").read_text()
