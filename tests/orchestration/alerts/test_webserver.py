"""What only the real webserver can tell."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from tests.orchestration.alerts.sites import Site, blank
from tests.support.incidents import failed
from tests.support.machine import free_port, wait_for

LOCATIONS = {
    "ingest": "dg.asset(name='orders')(lambda: None)",
    "science": "dg.asset(name='features', deps=['orders'], owners=['team:ml', 'ana@example.com'])(lambda: None)",
}


@contextmanager
def webserver(folder, home):
    port = free_port()
    command = [Path(sys.executable).with_name("dagster-webserver"), "-h", "127.0.0.1", "-p", str(port)]
    for name, asset in LOCATIONS.items():
        (folder / f"{name}.py").write_text(f"import dagster as dg\ndefs = dg.Definitions([{asset}])")
        command += ["-m", name]
    url = f"http://127.0.0.1:{port}"

    def answers():
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/server_info", timeout=30).ok

    with subprocess.Popen(command, cwd=folder, env={**os.environ, "DAGSTER_HOME": home}, start_new_session=True) as own:
        try:
            wait_for(answers)
            yield url
        finally:
            os.killpg(own.pid, signal.SIGKILL)


def test_assets_of_other_code_locations_are_at_risk_with_their_owners(instance, tmp_path):
    with webserver(tmp_path, instance.root_directory) as url:
        site = Site(instance, [blank("orders")], webserver_url=url)
        site.judge("orders", failed())
        site.tick()
    (alert,) = site.inbox
    assert alert.notes == ()
    assert [(each.asset, each.location, each.owners, each.url) for each in alert.at_risk] == [
        ("features", "science", ("team:ml", "ana@example.com"), f"{url}/assets/features")
    ]
