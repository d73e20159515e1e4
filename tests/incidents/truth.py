"""Plays seeded sequences of all that people do in Dagster, and holds the messages against a plain model of the truth.

Three assets by day form a chain, and each inherits its parent's faults. A subclass says how a step is carried out.
"""

import os
import random
from dataclasses import dataclass
from itertools import count

from tests.support.projects import day

PARENTS = {"a": [], "b": ["a"], "c": ["b"]}
ABOVE = {"a": [], "b": ["a"], "c": ["a", "b"]}
CHECKS = ("nulls", "duplicates")


def seeds(usual):
    """SENTINEL_TEST_SEEDS=10-40 plays others."""
    return range(*map(int, os.environ.get("SENTINEL_TEST_SEEDS", f"0-{usual}").split("-")))


@dataclass(frozen=True)
class Result:
    asset: str
    partition: str
    check: str
    passed: bool
    written: int
    """The batch's number, in the order of writing."""
    by_hand: bool = False

    @property
    def place(self):
        return self.asset, self.partition, self.check


class Player:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count(1)
        # What each partition holds, which of that it did not inherit, and when it was written.
        self.faults, self.own, self.written = {}, {}, {}
        self.results, self.silenced, self.newest = [], set(), -1
        self.open, self.ids = {}, set()
        # The places that have failed ever since a message told of them, since an ending named them, or under a silence.
        self.told, self.named, self.muted = set(), set(), set()

    def play(self, steps):
        kinds = [self.run] * 4 + [self.rerun] * 5 + [self.execute, self.accept] * 3
        self.run()
        for _ in range(steps):
            self.random.choice([*kinds, self.backfill, self.silence, self.purge])()
            if self.random.random() < 0.75:
                self.tick()
        for asset in sorted(self.silenced):
            self.silence(asset)
        self.tick()

    def run(self):
        self.newest += 1
        self.build(day(self.newest), self.random.choice(["abc", "abc", "ab", "a"]))

    def rerun(self):
        self.build(self.some_day(), self.random.choice(["abc", "abc", "a", "bc", "b", "c"]), keep=0.5)

    def backfill(self):
        days, name = {self.some_day(), self.some_day()}, f"backfill{next(self.numbers)}"
        for partition in sorted(days, reverse=self.random.random() < 0.5):
            self.build(partition, "abc", keep=0.3, backfill=name)

    def execute(self):
        partition = self.some_day()
        assets = [asset for asset in PARENTS if (asset, partition) in self.faults]
        if self.random.random() < 0.4:  # Someone has mended a table in the database.
            mended = self.random.choice(assets), partition
            self.faults[mended] = self.own[mended] = frozenset()
        self.check(partition, assets, builds=False)

    def accept(self):
        self.tick()
        undo, origins = self.random.random() < 0.3, {name: each[-1].asset for name, each in self.open.items()}
        asset = self.random.choice(list(origins.values()) if origins and not undo else list(PARENTS))
        print("undo" if undo else "accept", asset)
        for name, partition, failing in self.do_accept(asset, undo):
            for check in CHECKS:
                if (check in failing) == self.last((name, partition, check)).passed:
                    self.note(Result(name, partition, check, check not in failing, self.written[name, partition], True))

    def silence(self, asset=None):
        asset = asset or self.random.choice(list(PARENTS))
        self.silenced ^= {asset}
        print("silenced", self.silenced)
        self.do_silence(asset)

    def purge(self):
        self.tick()
        print("purge")
        self.do_purge()

    def some_day(self):
        return day(self.random.randint(max(self.newest - 3, 0), self.newest))

    def build(self, partition, assets, keep=0, backfill=None):
        built = []
        for asset in (each for each in assets if all((parent, partition) in self.faults for parent in PARENTS[each])):
            place = asset, partition
            if place not in self.own or self.random.random() >= keep:
                self.own[place] = frozenset(check for check in CHECKS if self.random.random() < 0.15)
            self.faults[place] = self.own[place].union(*(self.faults[each, partition] for each in PARENTS[asset]))
            self.written[place] = next(self.numbers)
            built.append(asset)
        if built:
            self.check(partition, built, builds=True, backfill=backfill)

    def check(self, partition, assets, builds, backfill=None):
        shown = {
            a: " ".join(f + "!" * (f in self.own[a, partition]) for f in self.faults[a, partition]) for a in assets
        }
        print(backfill or ("build" if builds else "execute"), partition, shown)
        for asset, check, passed in self.do_launch(partition, assets, builds, backfill):
            was_accepted = any(each.by_hand and (each.asset, each.check) == (asset, check) for each in self.results)
            assert was_accepted or passed == (check not in self.faults[asset, partition])
            self.note(Result(asset, partition, check, passed, self.written[asset, partition]))
            if builds and self.silenced.isdisjoint([asset, *ABOVE[asset]]):
                self.muted.discard((asset, partition, check))

    def note(self, result):
        self.results.append(result)
        for places in (self.told, self.named, self.muted) if result.passed else ():
            places.discard(result.place)

    def last(self, place):
        return next(each for each in reversed(self.results) if each.place == place)

    def tick(self):
        print("  tick")
        for message in self.do_tick():
            places = {(a.asset, a.partition, a.finding.check) for a in (*message.findings, *message.symptoms)}
            print("   ", message.event, message.ending or "", message.asset, message.incident, places, message.notes)
            assert message.id not in self.ids
            assert (message.incident in self.open) == (message.event != "opened")
            self.ids.add(message.id)
            if message.event == "resolved":
                del self.open[message.incident]
                self.check_ending(message)
            else:
                self.open.setdefault(message.incident, []).append(message)
                self.check_alert(message, places)
        self.check_that_all_was_said()

    def check_alert(self, message, places):
        assert not places <= self.told, "it was said twice"
        assert self.silenced.isdisjoint([message.asset, *(asset for asset, _, _ in places)]), "it is silenced"
        assert not all(map(self.is_silenced_above, places)), "its origin is silenced"
        assert places <= {each.place for each in self.results if not each.passed}, "it never failed"
        self.told |= {place for place in places if not self.last(place).passed}

    def is_silenced_above(self, place):
        """Whether a fault comes only from the first asset, which is silenced and has it still."""
        asset, partition, check = place
        between = [each for each in (*ABOVE[asset], asset) if each != "a"]
        order = [self.written[each, partition] for each in (*ABOVE[asset], asset)]
        return (
            "a" in self.silenced
            and not self.last(("a", partition, check)).passed
            and not any(self.own[each, partition] for each in between)
            and order == sorted(order)
            and place not in self.told | self.muted
        )

    def check_ending(self, message):
        named = {(message.asset, partition) for partition in message.partitions}
        named |= {place for place in self.faults if any(" ".join(place) in note for note in message.notes)}
        named |= set(self.faults) if any(" more" in note for note in message.notes) else set()
        self.named |= {(*place, c) for place in named for c in CHECKS if not self.last((*place, c)).passed}
        for anomaly in message.findings if message.ending == "recovered" else ():
            place = anomaly.asset, anomaly.partition, anomaly.finding.check
            failures = [n for n, each in enumerate(self.results) if each.place == place and not each.passed]
            assert any(map(self.is_answered, failures)), "it recovered with no clean batch"

    def is_answered(self, position):
        """Whether a failure was followed by a clean reading of its partition, or by a clean batch of a later one."""
        failure = self.results[position]
        return any(
            each.partition == failure.partition
            or (each.partition > failure.partition and each.written > failure.written)
            for each in self.results[position:]
            if each.passed and (each.asset, each.check) == (failure.asset, failure.check)
        )

    def check_that_all_was_said(self):
        """A fault that stands is in an open incident, its own or one above, unless it is known or silenced."""
        messages = [message for each in self.open.values() for message in each]
        origins = {message.asset for message in messages}
        listed = {anomaly.asset for message in messages for anomaly in (*message.findings, *message.symptoms)}
        ever_bad = {(each.asset, each.partition) for each in self.results if not each.passed}
        for position, result in enumerate(self.results):
            if result.passed or self.last(result.place).passed:
                continue
            suspects = {result.asset, *(each for each in ABOVE[result.asset] if (each, result.partition) in ever_bad)}
            if suspects & self.silenced:
                self.muted.add(result.place)
            is_known = result.place in self.named | self.muted or result.asset in listed or suspects & origins
            assert is_known or self.is_answered(position), f"{result} went unsaid"
