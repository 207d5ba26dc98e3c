"""Stands between a run and the real S3 server, and lets a test decide the fate of each request."""

import contextlib
import http.client
import http.server
import socket
import threading


class _Handler(http.server.BaseHTTPRequestHandler):
    """`server.decide(method, path)` gives None, an HTTP status, "cut request", "cut reply", "lose reply" or "flip"."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.upstream = http.client.HTTPConnection(self.server.upstream)

    def finish(self):
        self.upstream.close()
        super().finish()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            fate = self.server.decide(self.command, self.path)
        if isinstance(fate, int):
            code = "SlowDown" if fate == 503 else "InsufficientStorage"
            return self.reply(fate, {}, f"<Error><Code>{code}</Code></Error>".encode() * (self.command != "HEAD"))
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        self.upstream.request(
            self.command, self.path, body[: len(body) // 2] if fate == "cut request" else body, headers
        )
        if fate == "cut request":
            return self.hang_up()
        answer = self.upstream.getresponse()
        data = answer.read()
        if fate == "lose reply":
            return self.hang_up()
        if fate == "flip":
            data = flipped(data, len(data) // 2)
        headers = {name: value for name, value in answer.getheaders() if name != "Transfer-Encoding"}
        self.reply(answer.status, headers, data, len(data) // 2 if fate == "cut reply" else None)
        if fate == "cut reply":
            self.hang_up()

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = relay

    def reply(self, status, headers, data, end=None):
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data[:end])

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, address):
        """Clients are killed in mid-request on purpose."""


def flipped(data, place):
    return data[:place] + bytes(byte ^ 4 for byte in data[place : place + 1]) + data[place + 1 :]


@contextlib.contextmanager
def proxy(endpoint):
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.upstream, server.url = endpoint.removeprefix("http://"), f"http://127.0.0.1:{server.server_port}"
        server.lock, server.decide = threading.Lock(), lambda method, path: None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
