"""Stands in for an SMS gateway: prints its URL, and then each message. Arguments: [HOST [PORT]]."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

seen = set()


class Gateway(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        sms = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # A worker that dies just after sending will send again, with the same key.
        if (key := self.headers["Idempotency-Key"]) in seen:
            print(f"Ignored a repeat to {sms['to']}", flush=True)
        else:
            print(f"SMS from {sms['from']} to {sms['to']}: {sms['text']}", flush=True)
        seen.add(key)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    host = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1"
    server = HTTPServer((host, int(sys.argv[2]) if len(sys.argv) > 2 else 0), Gateway)
    print(f"http://{host}:{server.server_port}/sms", flush=True)
    server.serve_forever()
