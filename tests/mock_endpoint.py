"""An OpenAI-compatible server on loopback, with scripted replies and faults."""

import base64
import contextlib
import http.server
import io
import json
import threading
import time

import numpy as np
import PIL.Image

import compbench


def completion(content, finish_reason="stop"):
    return (
        200,
        {"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}]},
        {},
    )


def failure(status, headers=None, **error):
    return status, {"error": {"message": "It went wrong."} | error}, headers or {}


def chat_of(body):
    chat = []
    for message in body["messages"]:
        parts = message["content"] if isinstance(message["content"], list) else [{"text": message["content"]}]
        files = (io.BytesIO(base64.b64decode(part["image_url"]["url"].split(",")[1])) for part in parts[:-1])
        chat.append(compbench.Message(message["role"], parts[-1]["text"], [np.array(PIL.Image.open(f)) for f in files]))
    return chat


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(
                {"path": self.path, "key": self.headers["Authorization"], "at": time.monotonic()} | body
            )
            scripted = server.script.pop(0) if server.script else None
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        time.sleep(server.delay)
        response = scripted or completion(server.model(chat_of(body)))
        with server.lock:
            server.open -= 1
        if response != "hang up":
            status, content, headers = response
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving_model(model):
    """Each request takes the first item of the server's `script`, and gets the model's reply if that is None."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.model, server.script, server.requests, server.lock = model, [], [], threading.Lock()
        server.open = server.most_open = server.delay = 0
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
