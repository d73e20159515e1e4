import pytest
from py4j.protocol import Py4JJavaError

from sentinel_dagster.records.wording import cause
from tests.support.spark import local_session


def test_a_java_error_is_named_by_its_own_message():
    with pytest.raises(Py4JJavaError) as raised:
        local_session()._jvm.java.net.URI("a b")
    assert cause(raised.value).startswith("Py4JJavaError: java.net.URISyntaxException: Illegal character")
