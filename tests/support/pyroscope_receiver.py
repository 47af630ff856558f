"""pyroscope_receiver.py PORT CERTIFICATE KEY AUTHORIZATION MOST_SERIES [STATUS...]

A strict stand-in for Pyroscope's push service, on loopback with TLS. It applies the server's default limits, and
shares no code with profd. For what it keeps it prints folded stacks:
tenant=T;NAME=VALUE;...;PROFILE_TYPE;--;outermost;...;leaf VALUE

It first answers with each STATUS in turn. With 500 or 504 it keeps the profile all the same, as it does with "close" and
"hang", which give no answer. "rejected" is OTLP's way to refuse with status 200. "starting" is what
Pyroscope answers until it can store.

Where Pyroscope's two storage engines differ, it does what is worse for the sender. Like the first, it silently discards
another profile of the same series and millisecond. Like the second, it counts a profile twice if it gets it twice.
"""
import collections
import gzip
import http.server
import re
import ssl
import sys
import threading
import time

port, certificate, key, authorization, most_series, *statuses = sys.argv[1:]
BURST, BYTES_PER_SECOND = 2 << 20, 4 << 20


class Exhausted(Exception):
    pass


class Tenant:
    def __init__(self):
        self.allowance, self.filled = BURST, time.monotonic()
        self.profiles = {}

    def keeps(self, labels, raw):
        now = time.monotonic()
        self.allowance, self.filled = min(BURST, self.allowance + (now - self.filled) * BYTES_PER_SECOND), now
        size = len(raw) + sum(len(name) + len(value) for name, value in labels.items())
        if size > self.allowance:
            raise Exhausted("push rate limit exceeded")
        self.allowance -= size
        series = frozenset(labels.items())
        if series not in self.profiles and len(self.profiles) >= int(most_series):
            raise Exhausted("Maximum active series limit exceeded")
        return self.profiles.setdefault(series, {}).setdefault(fields(raw)[9][0] // 1_000_000, raw) == raw


tenant, lock = Tenant(), threading.Lock()


def require(condition, problem):
    if not condition:
        raise ValueError(problem)


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def fields(data):
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        require(tag & 7 in (0, 2), "unexpected wire type")
        if tag & 7 == 2:
            require(at + value <= len(data), "a field is cut short")
            value, at = data[at:at + value], at + value
        found[tag >> 3].append(value)
    return found


def packed(chunks):
    data, at = b"".join(chunks), 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


def read_labels(series):
    pairs = [(label[1][0].decode(), label[2][0].decode()) for label in map(fields, series[1])]
    labels = dict(pairs)
    require(len(labels) == len(pairs) <= 30, "duplicate labels, or too many")
    require(labels.get("service_name"), "no service name")
    require(re.fullmatch(r"[a-zA-Z_:][\w:]*", labels["__name__"], re.ASCII), "invalid metric name")
    for name, value in pairs:
        require(re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII) and len(value) <= 2048, "invalid label")
    return labels


def read_stacks(name, raw):
    require(len(raw) <= 4 << 20, "the profile is too large")
    profile = fields(raw)
    require(max(profile) <= 14, "a field that pprof does not have, such as profd's events")
    strings = [text.decode() for text in profile[6]]
    types = [(strings[kind[1][0]], strings[kind[2][0]]) for kind in map(fields, profile[1])]
    require(strings[0] == "" and all("-" not in name for name, _ in types), "invalid sample type")
    require(len(profile[2]) <= 16000, "too many samples")
    require(profile[9][0] > 0 and bool(profile[10]) == (name != "memory"), "no time, or the wrong duration")
    period = fields(profile[11][0])
    profile_type = ":".join([name, *types[-1], strings[period[1][0]], strings[period[2][0]]])
    functions = {function[1][0]: strings[function[2][0]] for function in map(fields, profile[5])}
    locations = {place[1][0]: [functions[fields(line)[1][0]] for line in place[4]] for place in map(fields, profile[4])}
    require(0 not in functions and 0 not in locations, "an id is 0")
    for sample in map(fields, profile[2]):
        values = list(packed(sample[2]))
        require(len(values) == len(types), "values do not match their types")
        labels = [f"{strings[label[1][0]]}={strings[label[2][0]]}" for label in map(fields, sample[3])]
        require(set(labels) <= {"type=runnable", "type=blocked", "type=memory"}, "each label would become a series")
        frames = [function for place in packed(sample[1]) for function in locations[place]]
        yield [*labels, profile_type], frames[::-1], values[-1]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def accept(self, body):
        require(self.path == "/push.v1.PusherService/Push", "wrong path")
        require(self.headers["Content-Type"] == "application/proto", "wrong content type")
        # A failure of one profile fails the request, but the others are kept.
        problems = []
        for series in map(fields, fields(body)[1]):
            for sample in map(fields, series[2]):
                try:
                    self.accept_profile(read_labels(series), gzip.decompress(sample[1][0]))
                except (Exhausted, ValueError) as problem:
                    problems.append(problem)
        if problems:
            raise problems[0]

    def accept_profile(self, labels, raw):
        head = [f"tenant={self.headers['X-Scope-OrgID']}", *(f"{name}={value}" for name, value in labels.items())]
        if tenant.keeps(labels, raw):
            stacks = read_stacks(labels["__name__"], raw)
            lines = [f"{';'.join([*head, *own, '--', *frames])} {value}\n" for own, frames, value in stacks]
            sys.stdout.buffer.write("".join(lines).encode())
            sys.stdout.flush()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with lock:
            status, answer = statuses.pop(0) if statuses else "200", b""
            if self.headers["Authorization"] != authorization:
                status, answer = 401, f"not {self.headers['Authorization']}".encode()
            try:
                if status in ("200", "500", "504", "close", "hang"):
                    self.accept(body)
            except Exhausted as problem:
                status, answer = 429, str(problem).encode()
            except (ValueError, LookupError, OSError) as problem:
                status, answer = 400, repr(problem).encode()
        if status in ("close", "hang"):
            self.rfile.read(status == "hang")
            self.close_connection = True
            return
        if status == "rejected":
            status, answer = 200, b"\x0a\x0b\x08\x01\x12\x07too old"
        if status == "starting":
            status, answer = 500, b'{"code":"unknown","message":"rpc error: code = Unavailable desc = service is unavailable"}'
        self.send_response(int(status))
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


http.server.ThreadingHTTPServer.request_queue_size = 128
server = http.server.ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(certificate, key)
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
print("listening", file=sys.stderr, flush=True)
server.serve_forever()
