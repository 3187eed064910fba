"""A webhook's receiver on the loopback interface."""

import base64
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "whsec_" + base64.b64encode(b"a secret for the tests, and long").decode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.path, dict(self.headers), body))
        answer, endless = self.server.answer, self.server.endless
        with suppress(OSError):
            self.wfile.write(answer)
            while endless is not None and not self.server.closing.wait(0.02):
                self.wfile.write(endless)


class Receiver(ThreadingHTTPServer):
    """It writes `answer`, and then any `endless` bytes again and again."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://user:hidden-password@127.0.0.1:{self.server_port}/in?t=hidden-token"
        self.requests, self.closing, self.endless = [], threading.Event(), None
        self.answer_with(204)
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def answer_with(self, status, header="X: y"):
        self.answer = f"HTTP/1.1 {status} Any\r\n{header}\r\n\r\n".encode()

    def events(self):
        bodies = (json.loads(body) for *_, body in self.requests)
        return [(x["type"], x["data"]["kind"]) for x in bodies]

    def ids(self):
        return [headers["webhook-id"] for _, headers, _ in self.requests]

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
