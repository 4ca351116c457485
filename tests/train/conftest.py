import pytest


@pytest.fixture(autouse=True)
def no_pictures_of_curves(monkeypatch, request):
    """Drawing one takes longer than a brief run does."""
    if "picture" not in request.node.name:
        monkeypatch.setattr("gofish_train.runs.curves.draw", lambda *_: None)
