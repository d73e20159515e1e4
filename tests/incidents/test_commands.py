"""The commands with which an alert ends."""

import subprocess

import pytest

from sentinel_dagster.records.finding import Finding
from tests.incidents.world import World
from tests.support.incidents import failed, passed


def commands_of(*findings, **batch):
    world = World()
    world.judge("source", *findings, **batch)
    return world.tick()[0].commands


def test_each_finding_that_can_be_accepted_gets_its_own():
    findings = [failed(metric="rows"), failed("nulls", column="a"), failed("metrics", metric="revenue")]
    others = [failed("model", column="a"), failed("spark"), Finding.unknown("schema", "No access.")]

    assert commands_of(*findings, *others, day=8) == (
        "sentinel accept source --check volume --partition 2024-02-08",
        "sentinel accept source --check nulls --column a --partition 2024-02-08",
        "sentinel accept source --check metrics --column revenue --partition 2024-02-08",
        "sentinel accept source --check model --partition 2024-02-08",
    )


@pytest.mark.parametrize("name", ["it's $HOME `id` $(id) *", 'a\n"b"; é\\', "--undo", "!x"])
def test_a_shell_reads_any_name_as_it_is(name):
    (command,) = commands_of(failed("nulls", column=name), static=name)
    script = f"sentinel() {{ printf '%s\\0' \"$@\"; }}; {command}"
    words = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout.split("\0")

    assert command.isprintable()
    assert words == ["accept", "source", "--check", "nulls", "--column", name, "--partition", name, ""]


def test_a_recovery_says_how_to_rerun_or_accept_the_partitions_that_are_still_bad():
    world = World()
    for day, findings in ((8, [failed()]), (9, [failed(), failed("nulls")]), (10, [passed(), passed("nulls")])):
        world.judge("source", *findings, day=day)
        sent = world.tick()
    (recovery,) = sent

    assert (recovery.ending, recovery.partitions) == ("recovered", ("2024-02-08", "2024-02-09"))
    assert "Rerun them" in recovery.advice
    assert recovery.commands == (
        "sentinel accept source --check volume --partition 2024-02-08",
        "sentinel accept source --partition 2024-02-09",
    )
