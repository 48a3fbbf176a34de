"""Stands in for prometheus-adapter: serves external metrics from Prometheus, by the example's own rule."""

import json
import ssl
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit
from urllib.request import urlopen

API = "external.metrics.k8s.io/v1beta1"
PROMETHEUS, RULE = Path("/adapter/prometheus").read_text(), Path("/adapter/rule").read_text()


def metric(namespace, name, selector):
    pairs = [("namespace", namespace), *(pair.split("=") for pair in selector.split(","))]
    matchers = ",".join(f'{label}="{value}"' for label, value in pairs)
    query = RULE.replace("<<.Series>>", name).replace("<<.LabelMatchers>>", matchers)
    result = json.load(urlopen(f"{PROMETHEUS}/api/v1/query?{urlencode({'query': query})}"))["data"]["result"]
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    items = [
        {"metricName": name, "metricLabels": row["metric"], "timestamp": now, "value": row["value"][1]}
        for row in result
    ]
    return {"apiVersion": API, "kind": "ExternalMetricValueList", "items": items}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        match url.path.removeprefix(f"/apis/{API}").split("/"):
            case ["", "namespaces", namespace, name]:
                answer = metric(namespace, name, parse_qs(url.query)["labelSelector"][0])
            case [""]:
                answer = {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": API, "resources": []}
            case _:
                return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        return self.wfile.write(json.dumps(answer).encode())


server = ThreadingHTTPServer(("", 8443), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/adapter/certificate")
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
