"""The manual's code prints what the manual shows, and its links lead somewhere."""

import re
import shutil
import sys

import pytest

import gofish_env
from tests.manual import PAGES, ROOT, blocks, matches, run_page

# The architecture page's blocks are files of the package, which test_additions.py plays.
BLOCKS = {
    page: blocks(page.read_text(encoding="utf-8"))
    for page in PAGES
    if page.name != "architecture.md"
}
WITH_CODE = [page for page, found in BLOCKS.items() if any(block.is_run for block in found)]
SHORTENED = [page for page in WITH_CODE if any(block.noted("quick") for block in BLOCKS[page])]


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """Work in a new folder that has a clone's configs and examples, and can be imported from."""
    for name in ("configs", "examples"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "argv", ["page.py"])
    yield tmp_path
    for saved in tmp_path.glob("*.py"):  # another page may save another file under that name
        sys.modules.pop(saved.stem, None)


@pytest.mark.parametrize("page", WITH_CODE, ids=name_of)
def test_a_pages_code_prints_what_the_page_shows(page, readers_folder):
    run_page(page, quick=True)


@pytest.mark.long
@pytest.mark.parametrize("page", SHORTENED, ids=name_of)
def test_a_pages_training_prints_what_the_page_shows_at_full_length(page, readers_folder):
    run_page(page, quick=False)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_guide_by_its_title():
    readme = PAGES[0].read_text(encoding="utf-8")
    unlisted = []
    for page in PAGES[1:]:
        title = re.match(r"# (.*)", page.read_text(encoding="utf-8"))[1]
        is_guide = page.parent.name != "reference"
        if is_guide and f"[{title}](docs/{name_of(page)})" not in readme:
            unlisted.append(name_of(page))
    assert unlisted == ["architecture.md"]  # which CONTRIBUTING.md leads to


@pytest.mark.parametrize("page", WITH_CODE, ids=name_of)
def test_a_block_that_prints_shows_its_output(page):
    printing = [one for one in BLOCKS[page] if one.is_run and re.search(r"\bprint\(", one.code)]
    assert [block.line for block in printing if block.output is None] == []


@pytest.mark.parametrize(
    ("shown", "printed", "tolerance", "expected"),
    [
        ("a  1.5\nb", "a 1.5\nb\n", 0, True),
        ("a 1.5", "a 1.6", 0, False),
        ("58.0% in 200 games", "56.5% in 200 games", 2, True),
        ("58.0% in 200 games", "55.5% in 200 games", 2, False),
        ("58.0% in 200 games", "58.0% in 201 games", 2, False),
        ("first\n...\nlast", "first\nsecond\nthird\nlast", 0, True),
        ("... 8.0%", "took 58.0%", 0, False),
        ("first", "first\nsecond", 0, False),
    ],
)
def test_an_output_matches_only_within_what_the_page_allows(shown, printed, tolerance, expected):
    assert matches(shown, printed, tolerance) is expected


def test_a_page_that_shows_a_wrong_output_fails(readers_folder):
    page = readers_folder / "page.md"
    page.write_text(
        '```python title="two.py"\nprint(2)\n```\n```sh\npython two.py\n```\n```text\n2\n```\n'
        "<!-- test: quick 3 -> 1 -->\n```python\nprint(3)\n```\nIt prints:\n```text\n4\n```\n"
    )
    run_page(page, quick=True)
    with pytest.raises(AssertionError, match="line 12 printed:\n3"):
        run_page(page, quick=False)


def test_the_citation_names_this_version():
    assert f"\nversion: {gofish_env.__version__}\n" in (ROOT / "CITATION.cff").read_text()
