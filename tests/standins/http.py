import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

HANG_UP = object()


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int = 200
    body: object = field(default_factory=dict)  # text is sent as HTML, and bytes as they are
    headers: dict = field(default_factory=dict)


class Server(ThreadingHTTPServer):
    """Stops at once when told to. The standard server polls, which costs either a wait or processor time."""

    request_queue_size = 64  # with the default of five, some of a client's threads wait a second to connect

    def server_activate(self):
        super().server_activate()
        self._is_stopping, self._stopped = False, threading.Event()

    def serve_forever(self, poll_interval=None):
        while not self._is_stopping:
            self.handle_request()
        self._stopped.set()

    def shutdown(self):
        self._is_stopping = True
        if not self._stopped.is_set():
            socket.create_connection(self.server_address).close()  # which ends the wait for a request
            self._stopped.wait()


class Service:
    """An HTTP server on loopback. Each of its faults sees every request first, and may answer it."""

    def __init__(self, tls=None):
        self.requests = []
        self.faults = []
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                headers = {name.lower(): value for name, value in self.headers.items()}
                reply = service.receive(
                    Request(
                        self.command, url.path, {k: ",".join(v) for k, v in parse_qs(url.query).items()}, headers, body
                    )
                )
                if reply is HANG_UP:
                    return
                is_page = isinstance(reply.body, str)
                content = reply.body
                if not isinstance(content, bytes):
                    content = (content if is_page else json.dumps(content)).encode()
                self.send_response(reply.status)
                kind = "text/html" if is_page else "application/json"
                for name, value in {"Content-Type": kind, "Content-Length": len(content), **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

            do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

            def log_message(self, *arguments):
                pass

        self._server = Server(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def receive(self, request):
        self.requests.append(request)
        for fault in list(self.faults):
            if reply := fault(request):
                return reply
        return self.handle(request)

    def close(self):
        self._server.shutdown()
        self._server.server_close()
