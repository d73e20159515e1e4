from tests.profiling.sql.conftest import database  # noqa: F401
