import json
import socket
import sys
import threading
from contextlib import suppress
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


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # keeps a connection open for the next request, as the real services do
    disable_nagle_algorithm = True
    wbufsize = -1  # sends the headers and the body together

    def handle(self):
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_GET(self):
        reply = self.server.receive(self._read_request())
        if reply is HANG_UP:
            self.close_connection = True
        else:
            self._send(reply)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _read_request(self):
        url = urlsplit(self.path)
        query = {name: ",".join(values) for name, values in parse_qs(url.query).items()}
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length") or 0))
        return Request(self.command, url.path, query, headers, body)

    def _send(self, reply):
        kind = "application/json"
        if isinstance(reply.body, bytes):
            content = reply.body
        elif isinstance(reply.body, str):
            kind, content = "text/html", reply.body.encode()
        else:
            content = json.dumps(reply.body).encode()
        headers = {"Content-Type": kind, "Content-Length": len(content), **reply.headers}
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
        if int(headers["Content-Length"]) != len(content):  # a reply that breaks off
            self.close_connection = True

    def log_message(self, *arguments):
        pass


class _ServiceServer(Server):
    def __init__(self, receive):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.receive = receive
        self.connections = set()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # the client was stopped, or gave up waiting
            super().handle_error(request, client_address)

    def server_close(self):
        super().server_close()
        for connection in list(self.connections):
            with suppress(OSError):  # the client has just closed it
                connection.shutdown(socket.SHUT_RDWR)


class Service:
    """An HTTP server on loopback. Each of its faults sees every request first, and may answer it."""

    def __init__(self, tls=None):
        self.requests = []
        self.faults = []
        self._server = _ServiceServer(self.receive)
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
