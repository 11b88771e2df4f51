"""For a plant's own tools: health, Prometheus metrics, the line's state as JSON, and the list of the API."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from station.alarms import Alarm
from station.console.pace import slabs_a_minute
from station.console.site import Here, Site
from station.control.channel import NotRunningError
from station.status import Status

router = APIRouter()

BUCKETS_MS = (10, 25, 50, 75, 100, 150, 200, 250, 500, 1000, 2500, 5000)
_REFUSAL = {
    "description": "Refused. `error` says why, and what to do.",
    "content": {"application/json": {"schema": {"type": "object", "properties": {"error": {"type": "string"}}}}},
}


@router.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
async def health(site: Here) -> Response:
    """Open to all, so it tells no more than a lamp on the cabinet would."""
    state = (site.feed.news.status or {}).get("state", "unreachable")
    return JSONResponse({"ok": state == "ready", "state": state}, 200 if state == "ready" else 503)


@router.get("/metrics")
def metrics(site: Here) -> Response:
    registry = CollectorRegistry()
    registry.register(_Line(site))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/api/v1/status")
def status(site: Here) -> dict[str, Any]:
    """The line's state, its alarms, its models, the hold and the lot."""
    line: dict[str, Any] = site.ask("status")
    for active in line["alarms"]:
        alarm = Alarm[active["name"]]
        active |= {"gravity": alarm.gravity.name.lower(), "cause": alarm.cause, "action": alarm.action}
    pace = slabs_a_minute([row.time for row in site.feed.news.latest], time.time())
    return line | {"slabs_a_minute": round(pace, 1), "budget_ms": site.config.line.budget_ms}


@router.get("/api/v1/openapi.json")
def openapi(request: Request) -> dict[str, Any]:
    """This list."""
    whole: dict[str, Any] = request.app.openapi()
    paths = {path: methods for path, methods in whole["paths"].items() if path.startswith("/api/")}
    for operation in (operation for methods in paths.values() for operation in methods.values()):
        operation["responses"].pop("422", None)
        operation["responses"]["default"] = _REFUSAL
    components = whole["components"] | {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    return whole | {"paths": paths, "components": components, "security": [{"token": []}]}


class _Line(Collector):
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[Metric]:
        try:
            line, counts = self._site.ask("status"), self._site.ask("counts")
        except NotRunningError:
            line = counts = None
        yield GaugeMetricFamily("station_up", "Whether the line answers.", line is not None)
        if line and counts:
            yield from self._state(line)
            yield self._slabs(counts["outcomes"])
            yield self._latency(counts["latencies"])

    def _state(self, line: dict[str, Any]) -> Iterator[Metric]:
        for name, words, value in (
            ("ready", "Whether the line is ready for slabs.", line["state"] == "ready"),
            ("camera_up", "Whether the camera is open.", line["camera"]),
            ("plc_up", "Whether the PLC's beat moves.", line["plc"]),
            ("held", "Whether every slab is sent to the manual lane.", line["held_by"] is not None),
            ("budget_seconds", "The time allowed for a slab.", self._site.config.line.budget_ms / 1000),
        ):
            yield GaugeMetricFamily(f"station_{name}", words, value)
        for name in ("rows", "pictures"):
            words = f"The {name} that could not be stored."
            yield CounterMetricFamily(f"station_{name}_lost", words, line[f"{name}_lost"])

        alarms = GaugeMetricFamily("station_alarm", "Whether an alarm is active.", labels=["code", "name", "gravity"])
        active = {each["code"] for each in line["alarms"]}
        for alarm in Alarm:
            alarms.add_metric([str(alarm.code), alarm.name.lower(), alarm.gravity.name.lower()], alarm.code in active)
        models = GaugeMetricFamily("station_model_info", "Each product's model.", labels=["product", "model", "device"])
        least = GaugeMetricFamily("station_min_confidence", "Below it, a slab is unsure.", labels=["product"])
        for number, product in line["products"].items():
            models.add_metric([number, product["model"] or "", product["device"] or ""], 1)
            least.add_metric([number], product["min_confidence"])
        yield from (alarms, models, least)

    def _slabs(self, outcomes: list[Any]) -> Metric:
        # Series that begin at zero, or Prometheus's `increase` would miss the first slab of each kind.
        counted = Counter(
            {
                (number, status, grade, "taken"): 0
                for number in self._site.config.products
                for status in map(int, Status)
                for grade in (self._site.grades(number) if Status(status).graded else [None])
            }
        )
        counted.update({tuple(key): slabs for key, slabs in outcomes})
        labels = ["product", "status", "grade", "verdict"]
        family = CounterMetricFamily("station_slabs", "Slabs since the line started.", labels=labels)
        for (product, status, grade, verdict), slabs in counted.items():
            family.add_metric([str(product), Status(status).name.lower(), grade or "", verdict], slabs)
        return family

    def _latency(self, latencies: list[Any]) -> Metric:
        edges = sorted({*BUCKETS_MS, self._site.config.line.budget_ms})
        buckets = [(str(edge / 1000), sum(slabs for ms, slabs in latencies if ms <= edge)) for edge in edges]
        buckets.append(("+Inf", sum(slabs for _ms, slabs in latencies)))
        total_s = sum(ms * slabs for ms, slabs in latencies) / 1000
        return HistogramMetricFamily("station_latency_seconds", "From the trigger to the PLC.", buckets, total_s)
