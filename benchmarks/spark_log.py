"""`sentinel spark` on 1 GB event logs: its peak memory, and its speed beside a bare JSON parse of the same lines.

The logs are generated, with tasks of the size that Spark 4 writes for a SQL query. Each command runs in its own
process, and its CPU time includes Python's start.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LOG_BYTES = 10**9
TARGET_MB = 300
SHAPES = {"2,000 tasks a stage": 2000, "all tasks in one stage": 10**6, "4 tasks a stage": 4}

ANALYSE = [sys.executable, "-c", "from sentinel_dagster.cli import main; main()", "spark", "--json"]
PARSE = [sys.executable, "-c", "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"]


def line(kind: str, fields: dict[str, Any]) -> str:
    return json.dumps({"Event": f"SparkListener{kind}", **fields}, separators=(",", ":")) + "\n"


def task_template() -> str:
    """A task's two lines, to be filled in with the % operator, which is faster than encoding each."""
    flags = {"Internal": True, "Count Failed Values": True}
    counters = [{"ID": n, "Name": f"internal.metrics.counter{n}", "Update": n, "Value": n, **flags} for n in range(16)]
    key = {"Stage ID": "<stage>", "Stage Attempt ID": 0}
    info = {"Task ID": 1, "Launch Time": "<start>", "Finish Time": "<end>", "Executor ID": "1", "Host": "node-1"}
    metrics = {
        "Executor Run Time": "<ms>",
        "JVM GC Time": 3,
        "Memory Bytes Spilled": 0,
        "Disk Bytes Spilled": 0,
        "Shuffle Read Metrics": {"Remote Bytes Read": "<size>", "Local Bytes Read": 0, "Total Records Read": "<ms>"},
        "Shuffle Write Metrics": {"Shuffle Bytes Written": "<size>", "Shuffle Records Written": "<ms>"},
        "Input Metrics": {"Bytes Read": 0, "Records Read": 0},
        "Output Metrics": {"Bytes Written": 0, "Records Written": 0},
    }
    end = {
        "Task End Reason": {"Reason": "Success"},
        "Task Info": {**info, "Accumulables": counters},
        "Task Executor Metrics": {f"MemoryPoolMetric{n}": 0 for n in range(20)},
        "Task Metrics": metrics,
    }
    text = line("TaskStart", {**key, "Task Info": info}) + line("TaskEnd", {**key, **end})
    return text.replace('"<', "%(").replace('>"', ")d")


def lines(tasks_per_stage: int) -> Iterator[str]:
    template, chance, now, written, id = task_template(), random.Random(0), 1_700_000_000_000, 0, 0
    yield line("ApplicationStart", {"App Name": "benchmark", "App ID": "app-1", "Timestamp": now})
    yield line("ExecutorAdded", {"Timestamp": now, "Executor ID": "1", "Executor Info": {"Total Cores": 64}})
    while written < LOG_BYTES:
        tasks = min(tasks_per_stage, (LOG_BYTES - written) // len(template) + 1)
        stage = {"Stage ID": id, "Stage Name": "save at job.py:7", "Number of Tasks": tasks, "Submission Time": now}
        yield line("JobStart", {"Job ID": id, "Submission Time": now, "Stage IDs": [id]})
        yield line("StageSubmitted", {"Stage Info": stage})
        for _ in range(tasks):
            ms, now = chance.randint(500, 1500), now + 20
            text = template % {"stage": id, "start": now, "end": now + ms, "ms": ms, "size": 1000 * ms}
            written += len(text)
            yield text
        yield line("StageCompleted", {"Stage Info": {**stage, "Completion Time": now}})
        yield line("JobEnd", {"Job ID": id, "Completion Time": now, "Job Result": {"Result": "JobSucceeded"}})
        id += 1
    yield line("ApplicationEnd", {"Timestamp": now})


def cost(command: list[str]) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        for shape, tasks_per_stage in SHAPES.items():
            with log.open("w") as file:
                file.writelines(lines(tasks_per_stage))
            # The budget makes the command fail, should any of the log go unread.
            seconds, peak = cost([*ANALYSE, "--max-spill-gb", "0", str(log)])
            bare, _ = cost([*PARSE, str(log)])
            print(
                f"{log.stat().st_size / 1e9:.2f} GB, {shape}: {peak:.0f} MB (target: at most {TARGET_MB}); "
                f"{seconds:.1f} s, {seconds / bare:.2f}× a bare json.loads of each line ({bare:.1f} s)",
                flush=True,
            )


if __name__ == "__main__":
    main()
