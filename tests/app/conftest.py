import collections

import platformdirs
import pytest

from gofish_app.table import match
from tests.app.table_browser import DESKTOP, OTHER_NAME, Visitor, chromium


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


@pytest.fixture
def shorten(server):
    """Make one of the server's waits brief for this test."""
    settings = vars(server.tables._settings)
    before = dict(settings)
    yield lambda name, seconds=0.05: settings.update({name: seconds})
    settings.update(before)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright holds the thread's event loop for as long as it runs."""
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def spare_visitors(browser):
    """By device. A used browser has the page's files cached, and costs far less than a new one."""
    return collections.defaultdict(list)


@pytest.fixture
def visitor(browser, spare_visitors, server, known_decks):
    """Opens browsers, and afterwards checks that none had an error or went anywhere else."""
    visitors = {}

    def visit(path, device=DESKTOP, prepare=None):
        spares = [] if prepare else spare_visitors[repr(device)]
        one = spares.pop() if spares else Visitor(browser, device)
        visitors[one] = spares, prepare
        if prepare:
            prepare(one.page)
        one.page.goto(server.url + path if path.startswith("/") else path)
        return one

    yield visit
    errors = [error for each in visitors for error in each.errors]
    hosts = {address.split("/")[2] for each in visitors for address in each.addresses}
    for each, (spares, prepared) in visitors.items():
        if prepared or each.page.is_closed():
            each.context.close()
        else:
            each.forget_all()
            spares.append(each)
    assert errors == []
    assert hosts <= {f"{name}:{server.port}" for name in ("127.0.0.1", "localhost", OTHER_NAME)}
