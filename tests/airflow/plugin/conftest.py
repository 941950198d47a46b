import shutil

import pytest

from tests.airflow.plugin.stock import Stock
from tests.project import eventually


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    stock = Stock(tmp_path_factory.mktemp("migrated"))
    result = stock.airflow("db", "migrate")
    assert result.status == 0, result.stdout
    return stock.root / "airflow.db"


@pytest.fixture(scope="module")
def install(tmp_path_factory, request):
    """Makes installations, and shows in the end that they left no process behind."""
    made = []

    def make(*, migrated=False):
        made.append(Stock(tmp_path_factory.mktemp("airflow")))
        if migrated:
            shutil.copy(request.getfixturevalue("database"), made[-1].root)
        return made[-1]

    yield make
    eventually(lambda: not any(stock.processes() for stock in made), seconds=20)
