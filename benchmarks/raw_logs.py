"""Generated logs as their programs write them, with attacks planted. The tests use them too."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np

START = datetime(2024, 3, 4, tzinfo=UTC)
DAY = 86_400
GUESSER, CRAWLER, INJECTOR, SCANNER = "203.0.113.77", "203.0.113.50", "198.51.100.66", "10.0.9.9"

_USERS = ["ann", "bob", "chen", "dora", "emil", "fay", "gus", "hana", "ivan", "jo", "deploy", "backup"]
_GUESSED = ["root", "admin", "test", "oracle", "ubuntu", "postgres", "git", "pi", "guest", "ftp", "user", "www"]
_AGENTS = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:121.0) Gecko/20100101 Firefox/121.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_2 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148",
]
_WORDS = ["boots", "red+scarf", "lamp", "garden+chair", "usb+cable", "tea", "gift+card", "rain+coat"]
_INJECTIONS = [
    "/product?id=1'%20OR%20'1'='1",
    "/product?id=1%20UNION%20SELECT%20username,password%20FROM%20users--",
    "/search?q=%27%3B%20DROP%20TABLE%20orders%3B--",
    "/product?id=1%20AND%20SLEEP(5)--",
    "/search?q=<script>alert(document.cookie)</script>",
]


def _in_order(events, spell, start):
    events.sort(key=lambda event: event[0])
    return "".join(spell(start + timedelta(seconds=seconds), *rest) + "\n" for seconds, *rest in events)


def _moments(rng, count, days=1):
    """Busier by day."""
    return ((rng.normal(0.55, 0.2, count) % 1 + rng.integers(days, size=count)) * DAY).tolist()


def auth_log(sessions=400, guesses=60, seed=0, start=START, days=1):
    """People who log in and sometimes mistype, cron, and one source that guesses passwords."""
    rng, events = np.random.default_rng(seed), []
    for at in _moments(rng, sessions, days):
        who, port = int(rng.integers(len(_USERS))), rng.integers(32_768, 61_000)
        user, source, tag = _USERS[who], f"10.0.{rng.integers(2)}.{10 + who}", f"sshd[{int(at) // 3 + 900}]"
        method = "password" if who % 3 == 0 else "publickey"
        if method == "password" and rng.random() < 0.15:
            events.append((at, tag, f"Failed password for {user} from {source} port {port} ssh2"))
        end = at + 5 + rng.exponential(600)
        events += [
            (at + 4, tag, f"Accepted {method} for {user} from {source} port {port} ssh2"),
            (at + 4, tag, f"pam_unix(sshd:session): session opened for user {user}(uid={1000 + who}) by (uid=0)"),
            (end, tag, f"Disconnected from user {user} {source} port {port}"),
            (end, tag, f"pam_unix(sshd:session): session closed for user {user}"),
        ]
    for at in range(1020, days * DAY, 3600):
        tag = f"CRON[{at // 3 + 901}]"
        events.append((at, tag, "pam_unix(cron:session): session opened for user root(uid=0) by (uid=0)"))
        events.append((at, tag, "pam_unix(cron:session): session closed for user root"))
    for at in (rng.uniform(0.2, 0.9) * days * DAY + np.cumsum(rng.uniform(2, 6, guesses))).tolist():
        user, port, tag = rng.choice(_GUESSED), rng.integers(32_768, 61_000), f"sshd[{int(at) // 3 + 900}]"
        if user != "root":
            events.append((at, tag, f"Invalid user {user} from {GUESSER} port {port}"))
        invalid = "invalid user " * (user != "root")
        events.append((at + 1, tag, f"Failed password for {invalid}{user} from {GUESSER} port {port} ssh2"))
    return _in_order(events, lambda at, tag, text: f"{at:%b} {at.day:2} {at:%H:%M:%S} web1 {tag}: {text}", start)


def access_log(visits=600, crawled=300, injections=5, seed=0):
    """Visitors of a shop, a crawler with a browser's name, and one client that tries injections."""
    rng, events = np.random.default_rng(seed), []

    def request(at, client, url, agent, referrer="-", status=200):
        size = 0 if status == 304 else int(rng.lognormal(9 if url.startswith("/static") else 8, 0.4))
        events.append((at, client, f'"GET {url} HTTP/1.1" {status} {size} "{referrer}" "{agent}"'))

    for at in _moments(rng, visits):
        who = int(rng.integers(visits // 2))
        client, agent, referrer = f"192.0.{2 + who // 250}.{1 + who % 250}", _AGENTS[who % len(_AGENTS)], "-"
        for _ in range(rng.geometric(0.3)):
            pages = ["/", "/about", "/cart", f"/product?id={rng.zipf(1.3) % 900}", f"/search?q={rng.choice(_WORDS)}"]
            page = rng.choice(pages, p=[0.25, 0.05, 0.1, 0.45, 0.15])
            request(at, client, page, agent, referrer, 404 if rng.random() < 0.02 else 200)
            referrer = f"https://shop.example{page}"
            for asset in ["/static/app.js", "/static/site.css"][: rng.integers(3)]:
                request(at + 1, client, asset, agent, referrer, 304 if rng.random() < 0.4 else 200)
            at += 3 + rng.exponential(30)
    for number, at in enumerate((rng.uniform(0.2, 0.9) * DAY + np.cumsum(rng.uniform(0.5, 2, crawled))).tolist()):
        request(at, CRAWLER, f"/product?id={number + 1}", _AGENTS[1])
    for number, at in enumerate((rng.uniform(0.2, 0.9) * DAY + np.cumsum(rng.uniform(5, 40, injections))).tolist()):
        request(at, INJECTOR, _INJECTIONS[number % len(_INJECTIONS)], _AGENTS[0])
    return _in_order(events, lambda at, client, rest: f"{client} - - [{at:%d/%b/%Y:%H:%M:%S %z}] {rest}", START)


def _connections(count, probes, seed):
    rng = np.random.default_rng(seed)
    rows = [
        (at, f"10.0.0.{rng.integers(10, 40)}", f"192.0.2.{rng.zipf(1.5) % 60}", int(rng.choice([53, 443, 443, 80])))
        for at in _moments(rng, count)
    ]
    rows += [(0.6 * DAY + port / 5, SCANNER, "10.0.0.12", port) for port in range(1, probes + 1)]
    return rng, rows


def eve_log(flows=2000, probes=150, seed=0):
    """Suricata's flows, with their DNS, TLS and HTTP events, its statistics, and one port scan."""
    (rng, rows), events = _connections(flows, probes, seed), []
    for at, source, target, port in rows:
        packets, is_probe = int(rng.integers(3, 40)), source == SCANNER
        common = {"flow_id": int(rng.integers(2**51)), "src_ip": source, "src_port": int(rng.integers(32_768, 61_000))}
        common |= {"dest_ip": target, "dest_port": port, "proto": "UDP" if port == 53 else "TCP"}
        name = f"www.site{target.rpartition('.')[2]}.example"
        kinds = {
            53: ("dns", {"type": "query", "queries": [{"rrname": name, "rrtype": "A"}]}),
            443: ("tls", {"sni": name, "version": "TLS 1.3"}),
            80: ("http", {"hostname": name, "url": "/", "http_method": "GET", "status": 200, "length": 90 * packets}),
        }
        if not is_probe:
            events.append((at, kinds[port][0], common | dict([kinds[port]])))
        flow = {"pkts_toserver": 1 if is_probe else packets, "bytes_toserver": 60 if is_probe else 120 * packets}
        events.append((at + 1, "flow", common | {"flow": flow | {"state": "new" if is_probe else "closed"}}))
    events += [(at, "stats", {"stats": {"uptime": at, "decoder": {"pkts": 9 * at}}}) for at in range(0, DAY, 1800)]

    def spell(at, kind, rest):
        event = {"timestamp": f"{at:%Y-%m-%dT%H:%M:%S.%f%z}", "event_type": kind} | rest
        return json.dumps(event, separators=(",", ":"))

    return _in_order(events, spell, START)


def pairs_log(count=2000, probes=150, seed=0):
    """A firewall's, with one port scan."""
    rng, rows = _connections(count, probes, seed)

    def spell(at, source, target, port):
        verdict = 'action=deny msg="no rule matched"' if source == SCANNER or rng.random() < 0.02 else "action=allow"
        return f"time={at:%FT%TZ} src={source} dst={target} dport={port} bytes={rng.integers(60, 9000)} {verdict}"

    return _in_order(rows, spell, START)


def aligned_table(count=2000, seed=0):
    """A weather station's."""
    readings = np.random.default_rng(seed).normal([400, 15, 23], [5, 2, 2], (count, 3)).tolist()
    rows = [(60 * number, *reading) for number, reading in enumerate(readings)]
    header = f"{'time':19}{'level':>10}{'temperature':>13}{'samples':>9}\n"
    return header + _in_order(rows, lambda at, *cells: "{:%F %T}{:10.2f}{:13.2f}{:9.0f}".format(at, *cells), START)
