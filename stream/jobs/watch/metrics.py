"""Prometheus metrics and the health checks, over HTTP."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from oddflow.core.errors import OddflowError
from oddflow.core.log import log
from oddflow.jobs.watch.status import Status


class _Figures(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status, models, webhook = self._status, self._status.models, self._status.webhook
        gauges = Counter(keys=0, refits=0)
        for model in models.all:
            gauges.update(model.gauges())
        for name, meaning, value in (
            ("records", "Records scored or passed on.", models.tally.records),
            ("rejects", "Records that could not be read.", status.rejects.count),
            ("anomalies", "Records flagged.", models.tally.flagged),
            ("incidents", "Incidents opened.", models.incidents),
            ("refits", "Times that the model was refitted.", gauges.pop("refits")),
            ("webhook_delivered", "Events that the webhook accepted.", webhook.delivered if webhook else 0),
            ("webhook_dropped", "Events that the webhook never got.", webhook.dropped if webhook else 0),
        ):
            yield CounterMetricFamily(f"oddflow_{name}", meaning, value)
        yield GaugeMetricFamily("oddflow_webhook_waiting", "Events in the outbox.", webhook.waiting if webhook else 0)
        yield GaugeMetricFamily("oddflow_open_incidents", "Incidents that are open.", status.open_incidents)
        yield GaugeMetricFamily("oddflow_warm_up_ratio", "1 once there is a model.", status.warmth)
        for name, value in gauges.items():
            yield GaugeMetricFamily(f"oddflow_{name}", f"The {name} that the model tracks.", value)
        age = time.monotonic() - status.store.saved_at if status.store else float("nan")
        yield GaugeMetricFamily("oddflow_checkpoint_age_seconds", "Time since the state was saved.", age)
        yield from self._of_sources()

    def _of_sources(self) -> Iterator[Metric]:
        meanings = {
            "lag_bytes": "Bytes of files that are not read yet.",
            "lag_messages": "Kafka messages that are not read yet.",
            "source_up": "0 while a broker cannot be reached.",
            "source_silent": "1 while a source is reported as silent.",
            "source_idle_seconds": "Time since the source last gave anything.",
        }
        families = [GaugeMetricFamily(f"oddflow_{name}", text, labels=["source"]) for name, text in meanings.items()]
        for source in self._status.intake.sources:
            silence = self._status.intake.silences[source.key]
            values = source.lag_bytes, source.lag_messages, not source.problem, bool(silence.since), silence.seconds
            for family, value in zip(families, values, strict=True):
                family.add_metric([source.key], value)
        yield from families


class MetricsServer(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, status: Status) -> None:
        self.status = status
        registry = CollectorRegistry()
        registry.register(_Figures(status))
        ProcessCollector(registry=registry)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler.factory(registry))
        except OSError as error:
            raise OddflowError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from error
        log.info(f"metrics: http://{f'[{host}]' if ':' in host else host}:{self.server_port}/metrics")
        # It ends with the process, so it need not wake to look for a request to stop.
        threading.Thread(target=self.serve_forever, args=[3600], name="oddflow-metrics", daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """A client that hangs up is no news."""


class _Handler(MetricsHandler):
    server: MetricsServer
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path in ("/", "/metrics"):
            super().do_GET()
        elif path in ("/health", "/healthz", "/livez"):
            problems = self.server.status.problems(of_sources=path != "/livez")
            body = "".join(f"{line}\n" for line in problems or ["ok"]).encode(errors="replace")
            self.send_response(503 if problems else 200)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(body)
        else:
            self.send_error(404)
