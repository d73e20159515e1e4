"""Event logs written to order, in the shape that Spark gives them."""

import json

START = 1_700_000_000_000


def task(ms=1000, *, records=1000, reason="Success", host="node-1", gc=0, spilled=0, shuffled=0):
    return {
        "ms": ms,
        "reason": reason,
        "host": host,
        "metrics": {
            "Executor Run Time": ms,
            "JVM GC Time": gc,
            "Memory Bytes Spilled": spilled,
            "Disk Bytes Spilled": spilled // 4,
            "Shuffle Read Metrics": {"Local Bytes Read": 20 * records, "Total Records Read": records},
            "Shuffle Write Metrics": {"Shuffle Bytes Written": shuffled},
        },
    }


def scan(table="", path="file:/warehouse/elsewhere"):
    location = f"InMemoryFileIndex(1 paths)[{path}]"
    return {"nodeName": f"Scan parquet {table}", "simpleString": "", "children": [], "metadata": {"Location": location}}


class Log:
    """Each job has one stage, whose tasks all start at once."""

    def __init__(self, *, app_id="app-1", cores=4, start=START):
        self.now, self.jobs = start, 0
        self.events = []
        self.add("LogStart", {"Spark Version": "4.0.0"})
        self.add("ApplicationStart", {"App Name": "nightly", "App ID": app_id, "Timestamp": start})
        self.add("ExecutorAdded", {"Timestamp": start, "Executor ID": "1", "Executor Info": {"Total Cores": cores}})

    def add(self, kind, fields):
        self.events.append({"Event": f"SparkListener{kind}", **fields})
        return self

    def job(self, tasks, *, tags=(), plan=None, name="count at job.py:7", attempt=0):
        id, properties = self.jobs, {"spark.job.tags": ",".join(tags)}
        self.jobs += 1
        if plan:
            kind = "org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart"
            self.events.append({"Event": kind, "executionId": id, "sparkPlanInfo": plan})
            properties["spark.sql.execution.id"] = str(id)
        self.add("JobStart", {"Job ID": id, "Submission Time": self.now, "Stage IDs": [id], "Properties": properties})
        key = {"Stage ID": id, "Stage Attempt ID": attempt}
        planned = sum(task["reason"] == "Success" for task in tasks)
        stage = {**key, "Stage Name": name, "Number of Tasks": planned, "Submission Time": self.now}
        self.add("StageSubmitted", {"Stage Info": stage})
        for task in tasks:
            info = {"Launch Time": self.now, "Finish Time": self.now + task["ms"], "Host": task["host"]}
            end = {"Task End Reason": {"Reason": task["reason"]}, "Task Info": info, "Task Metrics": task["metrics"]}
            self.add("TaskEnd", {**key, **end})
        self.now += max(task["ms"] for task in tasks)
        self.add("StageCompleted", {"Stage Info": {**stage, "Completion Time": self.now}})
        return self.add("JobEnd", {"Job ID": id, "Completion Time": self.now, "Job Result": {"Result": "JobSucceeded"}})

    def wait(self, ms):
        self.now += ms
        return self

    def end(self):
        return self.add("ApplicationEnd", {"Timestamp": self.now})

    def lines(self):
        return [json.dumps(event, separators=(",", ":")).encode() + b"\n" for event in self.events]

    def bytes(self):
        return b"".join(self.lines())

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.bytes())
        return str(path)


def healthy(ms=1000, **options):
    return Log(**options).job([task(ms)] * 4).end()


def skewed(**options):
    """One task of eight takes 20 times as long, reads 100 times as much, and spills 2 GiB."""
    return Log(**options).job([task()] * 7 + [task(20_000, records=100_000, spilled=2 * 2**30)]).end()
