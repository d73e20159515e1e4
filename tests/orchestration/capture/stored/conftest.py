import pytest

from tests.support.dbt import offline_dbt


@pytest.fixture(scope="module")
def dbt_on_path(tmp_path_factory):
    with offline_dbt(tmp_path_factory.mktemp("bin")):
        yield
