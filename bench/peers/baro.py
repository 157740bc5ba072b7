"""Runs BARO on one case folder, and prints its five best columns.

BARO (Pham, Ha and Zhang, FSE 2024) ranks the columns of one table of time series. This builds that
table from the OTLP files: each metric series and, by service, span latency, span errors and log
counts, which are what RCAEval's multi-source BARO is given.

usage: baro.py FAULT_TIME FILE...
"""

import gzip
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pandas as pd
from RCAEval.e2e.baro import baro  # type: ignore[import-not-found,import-untyped,unused-ignore]

STEP_SECONDS = 15

Json = dict[str, Any]


class Table:
    """A sum and a count for each column and step."""

    def __init__(self) -> None:
        self.sums: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        self.counts: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        self.cumulative: set[str] = set()

    def add(self, column: str, nanos: str, value: float, weight: int = 1) -> None:
        """A column whose weights are zero is summed, and any other is averaged."""
        step = int(nanos) // 10**9 // STEP_SECONDS * STEP_SECONDS
        self.sums[column][step] += value
        self.counts[column][step] += weight

    def frame(self) -> pd.DataFrame:
        frame = (pd.DataFrame(self.sums) / pd.DataFrame(self.counts).clip(lower=1)).sort_index().ffill()
        totals = sorted(self.cumulative)
        frame[totals] = frame[totals].diff().clip(lower=0)
        return frame.bfill().fillna(0).rename_axis("time").reset_index()


def labels(holder: Json) -> dict[str, Any]:
    return {pair["key"]: next(iter(pair["value"].values()), "") for pair in holder.get("attributes", [])}


def records(request: Json, signal: str, key: str) -> Iterator[tuple[str, Json]]:
    for batch in request.get(f"resource{signal}", []):
        resource = labels(batch.get("resource", {}))
        service = resource.get("service.name") or resource.get("container.name", "")
        for scope in batch.get(f"scope{signal}", []):
            for record in scope.get(key, []):
                yield service, record


def add_request(table: Table, request: Json) -> None:
    for service, span in records(request, "Spans", "spans"):
        start = span["startTimeUnixNano"]
        table.add(f"{service}_latency", start, int(span["endTimeUnixNano"]) - int(start))
        table.add(f"{service}_errors", start, span.get("status", {}).get("code") == 2, weight=0)
    for service, log in records(request, "Logs", "logRecords"):
        table.add(f"{service}_logs", log.get("timeUnixNano") or log["observedTimeUnixNano"], 1, weight=0)
    for service, metric in records(request, "Metrics", "metrics"):
        data = metric.get("gauge") or metric.get("sum") or metric.get("histogram") or {}
        for point in data.get("dataPoints", []):
            column = f"{service}_{metric['name']}_{labels(point)}"
            value = point.get("asDouble", point.get("asInt", point.get("sum", 0)))
            table.add(column, point["timeUnixNano"], float(value))
            if data.get("aggregationTemporality") == 2 and (data.get("isMonotonic") or "histogram" in metric):
                table.cumulative.add(column)


def main(fault_time: str, *paths: str) -> None:
    table = Table()
    for path in paths:
        with gzip.open(path) as lines:
            for line in lines:
                add_request(table, json.loads(line))
    ranks = baro(table.frame(), inject_time=datetime.fromisoformat(fault_time).timestamp(), dataset="otlp")[
        "ranks"
    ]
    print(json.dumps(ranks[:5]))


if __name__ == "__main__":
    main(*sys.argv[1:])
