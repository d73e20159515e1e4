"""Counts what a team hears from a project of 300 tables in eight weeks, with and without the project's budget.

The tables are slices of real ones, each moved by its own number of weeks. They take the product's own path from
profile to message, but without Dagster. Each fault is played on a copy of one family, for one day or two.
"""

import argparse
import logging
import tempfile
import time
from collections import Counter
from copy import deepcopy
from datetime import timedelta
from math import inf
from pathlib import Path

from false_alarms_tables import FAULTS, GROSS, HOLIDAY, OTHERS, WARM_UP, built_at, family_of

from sentinel_dagster import Policy
from sentinel_dagster.channels.channel import Route
from sentinel_dagster.detection.project_budget import confirmed_checks, within_budget
from sentinel_dagster.incidents.check_event import CheckEvent
from sentinel_dagster.incidents.message import digest_of, notification_of
from sentinel_dagster.incidents.notify_policy import ChannelFilter
from sentinel_dagster.incidents.tracker import Tracker
from sentinel_dagster.incidents.widespread import Grouper
from sentinel_dagster.orchestration.alerts.deliver.sender import ChannelSender, due_messages
from sentinel_dagster.orchestration.judging.evaluate import judge_table
from sentinel_dagster.orchestration.store.sensor_state import ChannelState
from sentinel_dagster.records.alerts.graph import Graph
from sentinel_dagster.records.batch import Batch
from sentinel_dagster.records.finding import Severity
from sentinel_dagster.records.judgement import Judgement

POLICY = Policy()
WANTED = ChannelFilter(min_severity=Severity.MEDIUM, remind_after=timedelta(days=1))


def judged(family):
    """Gives each day's batches by table, for the healthy days and for each fork, as a project of one would judge them.

    A watched batch teaches as a failed one does, so these serve with and without the budget.
    """

    def play(days, profiles):
        for today in profiles:
            day, batches = len(days), {}
            for table, profile in today.items():
                batch = Batch(at=built_at(day), profile=profile, run_id=f"run-{day}")
                findings = judge_table(batch, [each[table] for each in days], POLICY) if day >= WARM_UP else ()
                batches[table] = batch.model_copy(update={"findings": tuple(findings)})
            days.append(batches)
        return days

    healthy = play([], family.healthy)
    return healthy, {(name, first): play(healthy[:first], days)[first:] for name, first, days in family.forks}


def budgeted(days, earlier, tables):
    """Applies the budget of a project with so many tables to a family's days, which follow the earlier ones."""
    done = list(earlier)
    for batches in days:
        today = {}
        for table, batch in batches.items():
            findings = within_budget(batch, [each[table] for each in done], POLICY, tables)
            today[table] = batch.model_copy(update={"findings": tuple(findings)})
            if table != "source":
                today[table] = today[table].unwatched(confirmed_checks(today[table], today["source"]))
                today["source"] = today["source"].unwatched(confirmed_checks(today["source"], today[table]))
        done.append(today)
    return done[len(earlier) :]


class Team:
    """The sensor's state, and a channel that gets every message."""

    def __init__(self, graph, *, groups):
        self.graph, self.groups, self.incidents, self.channel = graph, groups, {}, ChannelState()

    def copy(self):
        return deepcopy(self, {id(self.graph): self.graph})

    def hear(self, day, families):
        """Gives the messages about one day's run, from each family's batches."""
        graph, channel, now, inbox = self.graph, self.channel, built_at(day), Inbox()
        tracker = Tracker(self.incidents, graph, lambda asset, partitions: {}, Severity.MEDIUM, now)
        for family, batches in families.items():
            for table, batch in batches.items():
                judgement = Judgement.of(f"{family}/{table}", batch)
                tracker.observe(CheckEvent(judgement=judgement, seen_at=now, run_id=batch.run_id))
        tracker.release(running=lambda run: False)

        def word(message):
            return notification_of(message, graph, lambda asset, check: None, now)

        ChannelSender(Route(channel=inbox, id="team", digests=False), channel, logging.root, lambda: now, inf).notify(
            due_messages(self.incidents.values(), channel, WANTED, now),
            lambda messages: digest_of(messages, word, now) if messages[1:] else word(messages[0]),
            Grouper(channel.groups, channel.last_sent, self.incidents, WANTED, now) if self.groups else None,
        )
        for name in [name for name, incident in self.incidents.items() if incident.resolved_at]:
            del self.incidents[name]
            channel.last_sent.pop(name, None)
        return inbox


class Inbox(list):
    send = list.append


def anomalies_in(messages):
    news = (each for message in messages for each in message.entries or [message] if each.event != "resolved")
    return {(a.asset, a.finding.check, a.finding.column) for each in news for a in (*each.findings, *each.symptoms)}


def score(families, tables, verbose):
    """Gives the figures for a project whose budget is shared by so many tables. With 1, there is no budget."""
    healthy = {name: budgeted(days, [], tables) for name, (days, _) in families.items()}
    graph = Graph({f"{n}/{t}": [f"{n}/source"] * (t != "source") for n, days in healthy.items() for t in days[0]})
    team, heard, teams = Team(graph, groups=tables > 1), {}, {}
    for day in range(WARM_UP, len(next(iter(healthy.values())))):
        teams[day] = team.copy()
        heard[day] = team.hear(day, {name: days[day] for name, days in healthy.items()})
    messages = [message for messages in heard.values() for message in messages]
    false = [each for message in messages if message.event == "opened" for each in message.entries or [message]]
    for each in false if verbose else ():
        print(f"{each.at:%F} {each.severity} {each.asset}: {(*each.findings, *each.symptoms)[0].finding.message}")

    played, caught, holiday = Counter(), Counter(), {}
    for name, (_, forks) in families.items():
        for (fault, first), days in forks.items():
            days = budgeted(days, healthy[name][:first], tables)
            if fault == "holiday":
                holiday[name] = days[0]
                continue
            team = teams[first].copy()
            told = [anomalies_in(team.hear(day, {name: batches})) for day, batches in enumerate(days, first)]
            news = (each - anomalies_in(heard[day]) for day, each in enumerate(told, first))
            played[fault] += 1
            caught[fault] += any(asset.startswith(f"{name}/") for each in news for asset, _, _ in each)

    def share(faults):
        total = sum(played[each] for each in faults)
        return f"{sum(caught[each] for each in faults) / total:.1%}" if total else "not played"

    weeks, batches = len(heard) / 7, [batch for days in healthy.values() for each in days for batch in each.values()]
    on_holiday = teams[HOLIDAY].hear(HOLIDAY, holiday) if holiday else ()
    return {
        "false incidents a week": f"{len(false) / weeks:.1f}",
        "messages a week": f"{len(messages) / weeks:.1f}",
        "watched batches a week": f"{sum(batch.unwatched() is not batch for batch in batches) / weeks:.1f}",
        "first messages on a holiday of all tables": sum(each.event == "opened" for each in on_holiday),
        "gross faults told the same day": share(GROSS),
        "other faults told by the second batch": share(OTHERS),
        **{f"  {fault}": share([fault]) for fault in FAULTS},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="folders of Parquet files, each with a manifest.json")
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument("--weeks", type=int, default=8)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the profiles; empty it when profiling changes")
    parser.add_argument("--verbose", action="store_true", help="list the false incidents")
    options, families, tables = parser.parse_args(), {}, 0
    with tempfile.TemporaryDirectory() as temporary:
        cache = options.cache or Path(temporary)
        cache.mkdir(parents=True, exist_ok=True)
        while tables < options.tables:
            family = family_of(len(families), options.folders, options.weeks, cache)
            families[family.name] = judged(family)
            tables += len(family.healthy[0])
    without, within = score(families, 1, False), score(families, tables, options.verbose)
    print(f"{f'{tables} tables':45}{'no budget':>12}{'budget':>12}")
    for name in without:
        print(f"{name:45}{without[name]:>12}{within[name]:>12}")
    print(f"That took {time.process_time():.0f} CPU seconds.")


if __name__ == "__main__":
    main()
