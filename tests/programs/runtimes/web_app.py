"""Serves so many requests to itself, with the standard library. One in ten waits for 20 ms."""

import http.client
import json
import sqlite3
import sys
import threading
import time
import wsgiref.simple_server
from xml.dom import minidom


def application(environment, start):
    if environment["PATH_INFO"] == "/slow":
        time.sleep(0.02)  # the line that waits
    rows = sqlite3.connect(":memory:").execute("values (1, 'one'), (2, 'two')").fetchall()
    page = minidom.parseString(f"<ul>{f'<li>{json.dumps(rows)}</li>' * 100}</ul>")
    start("200 OK", [])
    return [page.toprettyxml().encode()]


server = wsgiref.simple_server.make_server("127.0.0.1", 0, application)
threading.Thread(target=server.serve_forever, daemon=True).start()
for index in range(int(sys.argv[1])):
    client = http.client.HTTPConnection("127.0.0.1", server.server_port)
    client.request("GET", "/page" if index % 10 else "/slow")
    client.getresponse().read()
