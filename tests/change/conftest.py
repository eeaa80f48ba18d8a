import pytest
from projects import PYTHON, Project, mypy


@pytest.fixture
def shop():
    return Project("shop-repo", PYTHON)


@pytest.fixture
def fix(shop):
    return shop.patch("shop/cart.py", "len(prices)", "str(len(prices))")


@pytest.fixture(scope="session")
def typecheck(tmp_path_factory):
    return mypy(tmp_path_factory.mktemp("mypy"))
