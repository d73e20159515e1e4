"""status, impact, accept, silence, test-alert and report, on a project whose source has just broken."""

from datetime import UTC, datetime, timedelta

import sentinel_dagster
from tests.support.receivers import SECRET, Receiver, Reply


def test_status_exits_2_and_shows_users_text_as_text(broken_shop):
    shown = broken_shop.sentinel("status", fresh=True)
    assert shown.status == 2
    assert "1 open incident; 1 asset failing and 2 at risk" in shown.stdout
    assert r"[red]\x1b[2J<b> is 100% null" in shown.stdout
    assert "At risk: dashboard and revenue" in shown.stdout
    assert "\x1b" not in shown.stdout
    assert "loading the shop" not in shown.stdout


def test_status_gives_only_json_on_stdout_though_the_definitions_print(broken_shop):
    file = broken_shop.folder / "definitions.py"
    shown = broken_shop.sentinel("status", "--json", "-f", file, cwd=None, env={"NOISY_LIBRARY": "1"})
    (incident,) = shown.json["incidents"]
    assert (shown.status, incident["asset"], incident["at_risk"]) == (2, "raw/orders", ["dashboard", "revenue"])
    health = {entry["asset"]: entry["health"] for entry in shown.json["assets"]}
    assert (health["raw/orders"], health["revenue"], health["weekly"]) == ("error", "risk", "unchecked")
    (gap,) = (entry["gap"] for entry in shown.json["assets"] if entry["asset"] == "weekly")
    assert (gap["kind"], gap["fix"]) == ("never ran", "Materialize it.")
    assert "from a C library" in shown.stderr


def test_accepting_clears_the_status_with_no_daemon_running(shop):
    accepted = shop.sentinel("accept", "raw/orders", "--by", "ana", "--reason", "closed a shop", "--json", fresh=True)
    assert (accepted.status, accepted.json["acceptance"]["by"]) == (0, "ana")
    assert {finding["check"] for finding in accepted.json["findings"]} >= {"volume", "nulls"}
    after = shop.sentinel("status")
    assert (after.status, after.stdout.splitlines()[0]) == (0, "1 of 5 assets healthy. 3 never ran and 1 not monitored")


def test_one_check_or_one_column_is_accepted_and_the_last_acceptance_is_undone(shop):
    def failing(*options):
        accepted = shop.sentinel("accept", "raw/orders", *options, "--json")
        assert accepted.status == 0, accepted.stderr
        return {finding["check"] for finding in accepted.json["failing"]}

    assert failing("--check", "volume") == {"nulls"}
    assert failing("--column", "[red]\x1b[2J<b>") == set()
    undone = shop.sentinel("accept", "raw/orders", "--undo")
    assert "has lost its latest acceptance" in undone.stdout
    assert "Still failing nulls" in undone.stdout
    assert failing("--undo") == {"volume", "nulls"}
    assert shop.sentinel("status").status == 2


def test_accept_needs_no_project(shop, tmp_path):
    accepted = shop.sentinel("accept", "raw/orders", cwd=tmp_path)
    assert accepted.status == 0
    assert "is the new normal" in accepted.stdout
    with shop.instance() as instance:
        assert sentinel_dagster.history(instance, "raw/orders")[0].acceptance


def test_accept_refuses_a_misspelt_asset_and_one_with_no_batch(broken_shop):
    misspelt, idle = (broken_shop.sentinel("accept", name) for name in ("raw/order", "revenue"))
    assert (misspelt.status, idle.status) == (1, 1)
    assert "Did you mean 'raw/orders'?" in misspelt.stderr
    assert "nothing to accept" in idle.stderr


def test_a_silence_is_set_shown_and_lifted_and_never_hides_an_error(shop):
    made = shop.sentinel("silence", "raw/orders", "--for", "4h", "--reason", "[b]outage", "--json", fresh=True)
    (silence,) = made.json["silences"]
    assert made.status == 0
    assert timedelta(hours=3) < datetime.fromisoformat(silence["until"]) - datetime.now(UTC) <= timedelta(hours=4)
    status = shop.sentinel("status")
    assert status.status == 2
    assert "[b]outage" in status.stdout
    assert shop.sentinel("silence", "raw/orders", "--lift").stdout == "Nothing is silenced.\n"


def test_silence_refuses_what_it_cannot_do(broken_shop):
    for arguments, message in [
        ("raw/orders", "Give either"),
        ("--for 4h", "Name the asset"),
        ("raw/orders --for soon", "'soon' is no span"),
        ("raw/orders --until 2001-01-01", "in the past"),
        ("raw/orders --lift", "is not silenced"),
    ]:
        refused = broken_shop.sentinel("silence", *arguments.split())
        assert refused.status == 1
        assert message in refused.stderr


def test_impact_draws_each_asset_once_with_its_owners_and_needs_no_instance(broken_shop):
    shown = broken_shop.sentinel("impact", "raw/orders", home=None)
    assert shown.status == 0
    assert shown.stdout.splitlines() == [
        "raw/orders  team:ingest",
        "├── dashboard  also via revenue",
        "└── revenue  ana@example.com",
        "",
        "2 assets downstream.",
    ]


def test_impact_looks_upstream_and_counts_observed_edges(shop):
    from sentinel_dagster.features.spark.orchestration.observed import ObservedAsset, observed_lineage

    code = shop.folder / "definitions.py"
    code.write_text(
        code.read_text().replace("deps=[orders], ", 'deps=[orders], metadata={"sentinel": {"lineage": True}}, ')
    )
    with shop.instance() as instance:
        for event in observed_lineage(instance).change("revenue", ObservedAsset(parents=("weekly",))):
            instance.report_runless_asset_event(event)
    found = shop.sentinel("impact", "dashboard", "--upstream", "--json").json["assets"]
    assert [(each["asset"], each["distance"], each["observed"]) for each in found] == [
        ("raw/orders", 1, False),
        ("revenue", 1, False),
        ("weekly", 2, True),
    ]


def test_a_terminal_without_unicode_gets_escapes_and_the_same_exit_status(shop):
    silence = ["silence", "revenue", "--for", "1h", "--reason", "café"]
    shown = shop.sentinel(*silence, env={"PYTHONIOENCODING": "ascii"}, fresh=True)
    assert shown.status == 0
    assert r"caf\xe9" in shown.stdout


def test_impact_refuses_a_misspelt_asset(broken_shop):
    refused = broken_shop.sentinel("impact", "revenu")
    assert (refused.status, refused.stdout) == (1, "")
    assert "Did you mean 'revenue'?" in refused.stderr


def test_a_test_alert_reaches_the_channel(broken_shop):
    with Receiver() as receiver:
        sent = broken_shop.sentinel("test-alert", env={"HOOK": receiver.url}, home=None, fresh=True)
    assert (sent.status, [body["event"] for body in receiver.received]) == (0, ["test"])
    assert "works" in sent.stdout


def test_a_refusing_channel_fails_the_test_alert_and_keeps_its_secret(broken_shop):
    with Receiver() as good, Receiver(lambda _: Reply(403)) as bad:
        sent = broken_shop.sentinel("test-alert", "--json", env={"HOOK": good.url, "OTHER_HOOK": bad.url})
    assert (sent.status, [channel["ok"] for channel in sent.json["channels"]]) == (1, [True, False])
    assert SECRET not in sent.stdout + sent.stderr


def test_a_test_alert_with_no_channel_is_an_error(broken_shop):
    sent = broken_shop.sentinel("test-alert")
    assert sent.status == 1
    assert "There is no channel" in sent.stderr


def test_the_report_is_written_and_exits_0_though_an_error_is_open(broken_shop, tmp_path):
    page = tmp_path / "new folder" / "report.html"
    written = broken_shop.sentinel("report", "-o", page, "--json", fresh=True)
    assert (written.status, written.json) == (0, {"path": str(page), "assets": 5, "incidents": 1})
    assert "100 rows" in page.read_text()
    assert list(page.parent.iterdir()) == [page]


def test_a_report_that_cannot_be_written_says_where(broken_shop):
    refused = broken_shop.sentinel("report", "-o", "definitions.py/report.html")
    assert refused.status == 1
    assert "definitions.py/report.html" in refused.stderr
