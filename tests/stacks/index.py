"""A package index on 127.0.0.1 that serves generated wheels."""

import base64
import html
import http.server
import io
import threading
import zipfile
from contextlib import contextmanager


def build_wheel(name, version, python=">=3.8", dependencies=(), tag="py3-none-any", origin=""):
    """Return a wheel's file name and bytes. Its module defines `ORIGIN` as `origin`."""
    dist_info, data = f"{name}-{version}.dist-info", io.BytesIO()
    fields = [f"Name: {name}", f"Version: {version}", f"Requires-Python: {python}"]
    fields += [f"Requires-Dist: {requirement}" for requirement in dependencies]
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(f"{name}.py", f"ORIGIN = {origin!r}\n")
        archive.writestr(f"{dist_info}/METADATA", "\n".join(["Metadata-Version: 2.1", *fields, ""]))
        archive.writestr(f"{dist_info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{dist_info}/RECORD", "")
    return f"{name}-{version}-{tag}.whl", data.getvalue()


class IndexServer(http.server.ThreadingHTTPServer):
    def __init__(self, origin, login=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin, self.login = origin, login
        self.files = {}
        self.requested_names = []
        self.outage_status = None
        """The HTTP status for paths that start with `outage_prefix`."""
        self.outage_prefix = "/"
        self.url = f"http://{login + '@' if login else ''}127.0.0.1:{self.server_port}/simple"

    def add_release(self, name, version, python=">=3.8", **kwargs):
        file, data = build_wheel(name, version, python, origin=self.origin, **kwargs)
        self.files[file] = (name, python, data)

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        index, basename = self.server, self.path.strip("/").rpartition("/")[2]
        index.requested_names.append(basename)
        links = [
            f'<a href="/files/{file}" data-requires-python="{html.escape(python)}">{file}</a>'
            for file, (name, python, _) in index.files.items()
            if name == basename
        ]
        if index.outage_status and self.path.startswith(index.outage_prefix):
            self._send_reply(index.outage_status)
        elif (
            index.login and self.headers["Authorization"] != f"Basic {base64.b64encode(index.login.encode()).decode()}"
        ):
            self._send_reply(401)
        elif basename in index.files:
            self._send_reply(200, index.files[basename][2])
        else:
            self._send_reply(200 if links else 404, "\n".join(links).encode())

    do_HEAD = do_GET

    def _send_reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@contextmanager
def serve_index(origin, login=""):
    index = IndexServer(origin, login)
    threading.Thread(target=index.serve_forever, args=[0.01]).start()
    try:
        yield index
    finally:
        index.stop()
