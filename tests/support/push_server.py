"""A server on loopback for `wick agent` to push to, and what it got, decoded by the protocols' own
generated code (tests/peers)."""

import base64
import gzip
import json
import os
import socket
import ssl
import threading
import time
from collections import Counter, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import WICK, Scenario, need, need_root, run, spinner, wait_until

os.environ["no_proxy"] = "127.0.0.1"

Request = namedtuple("Request", "path headers body time")
# TYPE is SAMPLE_TYPE:SAMPLE_UNIT:PERIOD_TYPE:PERIOD_UNIT; STACKS is {(root, ..., leaf): value}.
Pushed = namedtuple("Pushed", "labels type period date duration stacks size")
# By event, as Pyroscope's views name them.
PROFILE_TYPES = {
    "alloc": "memory:alloc_space:bytes:space:bytes",
    "alloc-count": "memory:alloc_objects:count:space:bytes",
    "heap": "memory:inuse_space:bytes:space:bytes",
    "heap-count": "memory:inuse_objects:count:space:bytes",
    "leaks": "leaks:leaks:bytes:leaks:bytes",
    "off-cpu": "off_cpu:off_cpu:nanoseconds::",
    "wall": "wall:wall:nanoseconds:wall:nanoseconds",
    "io": "io:io:bytes:io:bytes",
    "page-faults": "page_faults:page_faults:count:page_faults:count",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, self.headers, body, time.monotonic())
        self.server.requests.append(request)
        status, headers, text = self.server.answer(request) or (200, {}, b"")
        if status == 200:
            self.server.accepted.append(request)
        self.close_connection = not status
        if status:
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(text)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text)

    def log_message(self, *_):
        pass


class PushServer(ThreadingHTTPServer):
    """ANSWER(request) gives (status, headers, body), or None to accept. Status 0 hangs up.

    Until start(), its port is kept but refuses connections.
    """

    request_queue_size = 128

    def __init__(self, answer=lambda request: None, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.answer, self.requests, self.accepted, self.started = answer, [], [], False
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.socket.bind(self.server_address)
        self.port = self.socket.getsockname()[1]
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.port}"

    def start(self):
        self.server_activate()
        self.started = True
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def close(self):
        if self.started:
            self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """An agent may hang up on a reply."""


def decode(message, data):
    return json.loads(run("decode-push", message, stdin=data))


def pprof_stacks(profile):
    """Of a pprof profile in its JSON form."""
    strings = profile.get("stringTable", [])
    names = {row["id"]: strings[int(row["name"])] for row in profile.get("function", [])}
    frames = {row["id"]: [names[line["functionId"]] for line in row["line"]]
              for row in profile.get("location", [])}
    stacks = Counter()
    for sample in profile.get("sample", []):
        assert "label" not in sample, "a server would make series of these"
        value, = sample["value"]
        path = [name for id in sample["locationId"] for name in frames[id]]
        stacks[tuple(path[::-1])] += int(value)
    return stacks


def from_pyroscope(body):
    series, = decode("pyroscope", body)["series"]
    sample, = series["samples"]
    raw = gzip.decompress(base64.b64decode(sample["rawProfile"]))
    profile = decode("pprof", raw)
    kind, = profile["sampleType"]
    words = [profile["stringTable"][int(each.get(key, 0))]
             for each in (kind, profile["periodType"]) for key in ("type", "unit")]
    return Pushed({label["name"]: label["value"] for label in series["labels"]}, ":".join(words),
                  int(profile.get("period", 0)), int(profile["timeNanos"]),
                  int(profile["durationNanos"]), pprof_stacks(profile), len(raw))


def from_otlp_json(request, size=0):
    """CPU time comes as counts, and is given in nanoseconds."""
    tables = request["dictionary"]
    strings = tables["stringTable"]
    resource, = request["resourceProfiles"]
    (profile,), = (scope["profiles"] for scope in resource["scopeProfiles"])
    kind = ":".join(strings[profile.get(which, {}).get(key, 0)] for which in (
        "sampleType", "periodType") for key in ("typeStrindex", "unitStrindex"))
    period, stacks = int(profile.get("period", 0)), Counter()
    for sample in profile["samples"]:
        assert "attributeIndices" not in sample, "a server would make series of these"
        lines = [line for index in tables["stackTable"][sample["stackIndex"]]["locationIndices"]
                 for line in tables["locationTable"][index]["lines"]]
        names = [strings[tables["functionTable"][line["functionIndex"]]["nameStrindex"]]
                 for line in lines]
        value, = sample["values"]
        stacks[tuple(names[::-1])] += int(value) * (period if kind.startswith("samples:") else 1)

    def text(message, key):
        return message.get(key) or strings[message[f"{key}Strindex"]]

    labels = {text(row, "key"): text(row["value"], "stringValue")
              for row in resource["resource"]["attributes"]}
    return Pushed(labels, kind, period, int(profile["timeUnixNano"]), int(profile["durationNano"]),
                  stacks, size)


def decoded(request):
    if request.path.endswith("/push.v1.PusherService/Push"):
        assert request.headers["Content-Type"] == "application/proto"
        return from_pyroscope(request.body)
    assert request.path.endswith("/v1development/profiles"), request.path
    raw = gzip.decompress(request.body)
    if request.headers["Content-Type"] == "application/json":
        return from_otlp_json(json.loads(raw))
    assert request.headers["Content-Type"] == "application/x-protobuf"
    return from_otlp_json(decode("otlp", raw), len(raw))


def total_stacks(profiles):
    return sum((profile.stacks for profile in profiles), Counter())


class AgentScenario(Scenario):
    """Each agent records only a command of its own."""

    def setUp(self):
        super().setUp()
        need("curl")
        need_root()
        self.spool = self.dir / "spool"

    def server(self, *arguments, started=True, **options):
        server = PushServer(*arguments, **options)
        self.addCleanup(server.close)
        return server.start() if started else server

    def agent_words(self, url, options, command):
        return [WICK, "agent", "--push", url, "--spool", self.spool, *options, "--",
                *(command or [spinner(), 30])]

    def agent(self, url, *options, command=None, **how):
        """Runs to its command's end."""
        return self.command(*self.agent_words(url, options, command), **how)

    def start_agent(self, url, *options):
        """Sends the intervals of a busy program, until stop_agent. self.log() is what it said."""
        with open(self.dir / "log", "a") as log:
            process = self.spawn(*self.agent_words(
                url, ["--every", "100ms", "-F", "499", "--no-inline", *options],
                ["setpriv", "--pdeathsig", "KILL", spinner(), 200000]), stderr=log, stdout=log)
        return process

    def stop_agent(self, process):
        process.terminate()
        self.assertEqual(process.wait(60), 128 + 15, self.log())

    def log(self):
        return (self.dir / "log").read_text()

    def wait_for(self, condition, what):
        return wait_until(condition, lambda: f"{what}\n{self.log()}")

    def spooled(self):
        return sorted(self.spool.glob("0*"))

    def kept(self, *arguments):
        """The stacks of the numbered files that `-o kept.wick` wrote."""
        return sum((Counter(self.folded("--weight", "value", *arguments, path))
                    for path in self.dir.glob("kept*.wick")), Counter())
