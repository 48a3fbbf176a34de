"""A loopback server that follows the documented contract of Azure's Image Analysis 4.0."""

import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from PIL import Image

KEY = "the-right-key"
_BOX = [{"x": x, "y": y} for x, y in ((0, 0), (9, 0), (9, 9), (0, 9))]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer, headers = self._answer(urlsplit(self.path), body)
        payload = json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(payload),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def _answer(self, url, body):
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path != "/computervision/imageanalysis:analyze":
            return _error(404, "404")
        if self.headers["Ocp-Apim-Subscription-Key"] != KEY:
            return _error(401, "401")
        if self.server.script and (refusal := self.server.script.pop(0)):
            return _error(refusal[0], str(refusal[0]), headers=refusal[1])
        if query["api-version"] not in ("2023-10-01", "2024-02-01"):
            return _error(400, "InvalidRequest")
        if query.get("language", "en") not in ("en", "es"):
            return _error(400, "InvalidRequest", inner="NotSupportedLanguage")
        picture = Image.open(io.BytesIO(body))
        if len(body) > 20_971_520 or not all(50 < side < 16_000 for side in picture.size):
            return _error(400, "InvalidRequest", inner="InvalidImageSize")
        self.server.pictures.append(picture)
        answer = {
            "modelVersion": "2023-10-01",
            "metadata": {"width": picture.width, "height": picture.height},
        }
        if "read" in query["features"].split(","):
            texts = [f"Picture {len(self.server.pictures)}", "¿Qué tal?"]
            lines = [{"text": text, "boundingPolygon": _BOX, "words": []} for text in texts]
            answer["readResult"] = {"blocks": [{"lines": lines}]}
        if "tags" in query["features"].split(","):
            tags = {"grass": 0.8, "dog": 0.99, "wolf": 0.2}
            answer["tagsResult"] = {"values": [{"name": name, "confidence": tags[name]} for name in tags]}
        return 200, answer, {}

    def log_message(self, *_):
        pass


def _error(status, code, *, inner=None, headers=None):
    detail = {"innererror": {"code": inner, "message": "No."}} if inner else {}
    return status, {"error": {"code": code, "message": "No.", **detail}}, headers or {}


@contextmanager
def azure_vision():
    """`pictures` holds what was analysed. Each item of `script` answers one call: (status, headers) or None."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.pictures, server.script = [], []
        server.config = {"endpoint": f"http://127.0.0.1:{server.server_port}/", "key": KEY}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
