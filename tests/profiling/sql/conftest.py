import pytest

from tests.support.databases import DATABASES, connected


@pytest.fixture(params=DATABASES)
def database(request):
    with connected(request.param, request) as database:
        yield database
