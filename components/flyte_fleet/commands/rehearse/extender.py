"""A scheduler extender that records every node that passes the filters. The scheduler itself reports only one."""

from __future__ import annotations

import json
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from flyte_fleet.commands.rehearse.servers import LOOPBACK

# A pod with this annotation is offered no node, so the nodes stay empty for the next pod.
ASK_ONLY = "flyte-fleet/ask-only"


class Extender(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Filter)
        # The nodes that passed, by the pod's uid. A pod that fits no node has no entry.
        self.feasible: dict[str, frozenset[str]] = {}
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Ignore errors. Stopping the scheduler resets its connection, and other failures show in the pod's status."""


class _Filter(BaseHTTPRequestHandler):
    server: Extender
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        metadata, nodes = call["Pod"]["metadata"], call["NodeNames"]
        self.server.feasible.setdefault(metadata["uid"], frozenset(nodes))
        answer = json.dumps({"NodeNames": [] if ASK_ONLY in metadata.get("annotations", {}) else nodes}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing."""
