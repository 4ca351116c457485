import platformdirs
import pytest

from gofish_app.table import match
from tests.app.table_browser import DESKTOP, Visitor, chromium


@pytest.fixture(autouse=True)
def data_folder(tmp_path_factory, monkeypatch):
    """Stands in for the user's data folder, which no test may touch."""
    folder = tmp_path_factory.getbasetemp() / "user-data"
    monkeypatch.setattr(platformdirs, "user_data_path", lambda name, **_: folder / name)
    return folder


@pytest.fixture
def known_decks(monkeypatch):
    """Decks on which, for certain, the game outlasts the moves that a test makes."""
    shuffled = match.shuffled
    monkeypatch.setattr(match, "shuffled", lambda rules, _, number: shuffled(rules, 0, number))


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright holds the thread's event loop for as long as it runs."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def visitor(browser, server, known_decks):
    """Opens browsers, and afterwards checks that none had an error or went anywhere else."""
    visitors = []

    def visit(path, device=DESKTOP, prepare=None, **options):
        visitors.append(Visitor(browser, device, **options))
        if prepare:
            prepare(visitors[-1].page)
        visitors[-1].page.goto(server.url + path.removeprefix(server.url))
        return visitors[-1]

    yield visit
    for each in visitors:
        each.context.close()
    for each in visitors:
        assert each.errors == []
        assert {address.split("/")[2] for address in each.addresses} == {f"127.0.0.1:{server.port}"}
