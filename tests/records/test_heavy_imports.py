import gc

import pytest

from sentinel_dagster.records.heavy_imports import collector_paused


@pytest.mark.parametrize("running", [True, False])
def test_the_collector_is_left_as_the_user_had_it_though_the_import_fails(running):
    gc.enable() if running else gc.disable()
    try:
        with pytest.raises(ImportError), collector_paused():
            assert not gc.isenabled()
            raise ImportError
        assert gc.isenabled() == running
    finally:
        gc.enable()
