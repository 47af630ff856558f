"""A Flask service with a database, a template and JSON. As a program, store.py SOCKET COUNT is its client."""
import socket
import sqlite3
import sys

import flask

app = flask.Flask(__name__)
PAGE = "<ul>{% for name, price in rows %}<li>{{ name | title }}: {{ price | round(2) }}{% endfor %}</ul>"


@app.route("/catalogue/<int:size>")
def catalogue(size):
    database = sqlite3.connect(":memory:")
    database.execute("create table items (name, price)")
    database.executemany("insert into items values (?, ?)", ((f"item {n}", n * 7919 % 101 / 7) for n in range(size)))
    rows = database.execute("select * from items order by price").fetchall()
    return flask.jsonify(page=flask.render_template_string(PAGE, rows=rows), rows=rows)


if __name__ == "__main__":
    for _ in range(int(sys.argv[2])):
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(sys.argv[1])
            server.sendall(b"GET /catalogue/100 HTTP/1.0\r\n\r\n")
            assert b"Item 99" in server.makefile("rb").read()
