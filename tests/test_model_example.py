"""examples/model_validity.py, run as its docstring says."""

import re
import subprocess
import sys
from pathlib import Path


def test_a_retype_spoils_a_real_models_forecast_and_is_blocked():
    root = Path(__file__).parent.parent
    ran = subprocess.run([sys.executable, "examples/model_validity.py"], cwd=root, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    right, wrong = map(int, re.findall(r"(\d+) minutes", ran.stdout))
    assert wrong < right / 2
    assert "Refusing the model delay_model. BLOCK: holiday_flag changed type from number to text" in ran.stdout
    panel = ran.stdout.partition("delay_model: BLOCK")[2]
    assert "BLOCK  raw/flights.holiday_flag → features → delay_model" in panel
    assert "delay_forecast (team:operations)" in panel
    assert panel.endswith("Exit status: 2\n")
