from functools import partial

import pytest

from tests.studies.recruiting.market import Market, stand_ins


@pytest.fixture(autouse=True)
def services(monkeypatch):
    with stand_ins(monkeypatch) as running:
        yield running


@pytest.fixture
def market(db, services):
    return partial(Market, services)
