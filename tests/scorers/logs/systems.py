"""The logs of a web site, of several services and of an order system. A fault lasts from `BREAK` to `MEND`."""

import json
import random
from datetime import UTC, datetime, timedelta

from scorers.logs.log_writer import address

BREAK, MEND, END = 3000, 3600, 4500
PAGES = {"/": 20, "/cart": 30, "/api/users/{}": 40, "/export": 3000}
SERVICES = {"api": 1.5, "worker": 0.5, "billing": 0.3}
ODD_ORDER = "00000000deadbeef"


def moment(second):
    return datetime(2024, 3, 5, tzinfo=UTC) + timedelta(seconds=second)


def stamp(second):
    return moment(second).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def arrivals(rng, rate):
    second = 0
    while (second := second + rng.expovariate(rate)) < END:
        yield second, BREAK <= second < MEND


def in_order(timed):
    return [record for second, record in sorted(timed, key=lambda pair: pair[0]) if second < END]


def site(*, as_json, fault=None, seed=0):
    rng, requests = random.Random(seed), []
    for second, is_broken in arrivals(rng, 2):
        page, status = rng.choice(list(PAGES)), rng.choices([200, 304, 404, 500], [91, 6, 2, 1])[0]
        took = PAGES[page] * rng.lognormvariate(0, 0.4)
        if is_broken and "users" in page:
            took, status = took * (20 if fault == "slow" else 1), 500 if fault == "errors" else status
        if not (is_broken and fault == "drop" and rng.random() < 0.9):
            requests.append((second, address(rng), page.format(rng.randrange(9999)), status, took))
    for attempt in range(300 if fault == "scan" else 0):
        requests.append((BREAK + attempt / 2, "203.0.113.9", f"/{''.join(rng.choices('ghijklm', k=7))}.php", 404, 2))

    def record(second, client, path, status, took):
        method = rng.choices(["GET", "POST"], [4, 1])[0]
        if as_json:
            fields = {"remote_addr": client, "method": method, "path": path, "status": status, "duration": round(took)}
            return {"time": stamp(second)} | fields
        request = f'"{method} {path} HTTP/1.1" {status} {rng.randrange(200, 9000)} "-" "Mozilla/5.0"'
        return f"{client} - - [{moment(second):%d/%b/%Y:%T %z}] {request} {took / 1000:.3f}"

    return in_order((request[0], record(*request)) for request in requests)


SERVICE_LAYOUTS = {
    "compose": lambda time, name, level, message: f"{name}  | {time} {level} {message}",
    "logfmt": lambda time, name, level, message: f'ts={time} level={level} service={name} msg="{message}"',
    "syslog": lambda time, name, level, message: f"<{27 + 3 * (level == 'INFO')}>1 {time} {name} app 7 - - {message}",
    "json": lambda time, name, level, message: {"time": time, "level": level, "msg": message, "container": name},
    "json text": lambda *parts: json.dumps(SERVICE_LAYOUTS["json"](*parts)),
    "tenants": lambda time, name, level, message: {"time": time, "level": level, "msg": message, "tenant": name},
    "tenants text": lambda time, name, level, message: f"{time} {level} {message} tenant={name}",
}


def services(layout, fault=None, seed=0):
    """The API times out all day. The fault is billing's."""
    rng, timed = random.Random(seed), []
    for name, rate in SERVICES.items():
        for second, is_broken in arrivals(rng, rate):
            own_fault = fault if is_broken and name == "billing" else None
            failed = rng.random() < (0.4 if name == "api" or own_fault == "errors" else 0.02)
            line = ("ERROR", "upstream timed out") if failed else ("INFO", f"served in {rng.randint(20, 90)} ms")
            if own_fault != "silence":
                timed.append((second, SERVICE_LAYOUTS[layout](stamp(second), name, *line)))
    return in_order(timed)


ORDER_LAYOUTS = {
    "logfmt": lambda time, level, step, order: f"{time} {level} {step} request_id={order}",
    "prefix": lambda time, level, step, order: f"{time} {level} job-{order} {step}",
    "header": lambda time, level, step, order: f"{time} {level} [{order}] {step}",
    "json": lambda time, level, step, order: {"time": time, "level": level, "msg": step, "trace_id": order},
    "untimed": lambda time, level, step, order: f"{step} request_id={order}",
}


def orders(layout="logfmt", fault=None, seed=0):
    """Orders differ in many harmless ways. A list for `fault` gives the steps of one odd order."""
    rng, timed, taken = random.Random(seed), [], []
    for second, is_broken in arrivals(rng, 0.7):
        steps = ["order received", "stock checked", *["item reserved"] * rng.choice([1, 1, 2, 3, 5])]
        steps += ["payment is slow, retrying"] * (rng.random() < 0.08) + ["card charged"]
        steps += ["coupon applied"] * (rng.random() < 0.2) + ["order shipped"] * (fault != "outage" or not is_broken)
        if rng.random() < 0.05:
            steps[2:] = ["order rejected by the fraud rules"]
        if fault != "no orders" or not is_broken:
            taken.append((second, f"{rng.getrandbits(64):016x}", steps))
    for second, order, steps in taken + [(BREAK, ODD_ORDER, fault)] * isinstance(fault, list):
        for step in steps:
            second += rng.uniform(0.1, 2)
            timed.append((second, ORDER_LAYOUTS[layout](stamp(second), "INFO", step, order)))
    chatter = arrivals(rng, 6) if fault == "no orders" else []
    return in_order(timed + [(second, f"{stamp(second)} INFO cache hit") for second, _ in chatter])
