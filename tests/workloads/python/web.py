"""web.py serve PORT SECONDS: an HTTP server whose every answer takes that long.
web.py ask PORT SECONDS: a client that keeps its connection, and pauses that long between requests."""

import http.client
import http.server
import sys
import time

port, seconds = int(sys.argv[2]), float(sys.argv[3])


def look_up_stock():
    time.sleep(seconds)


class Stock(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        look_up_stock()
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


if sys.argv[1] == "serve":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", port), Stock)
    print("ready", flush=True)
    server.serve_forever()
connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
print("ready", flush=True)
while True:
    connection.request("GET", "/")
    connection.getresponse().read()
    time.sleep(seconds)
