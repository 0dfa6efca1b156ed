"""Runs moto's S3 server. moto keeps its state in memory, so this module persists it for a replacement server."""

from __future__ import annotations

import copy
import io
import json
import logging
import os
import pickle
import re
import ssl
import threading
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any, Callable, Iterable
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from moto.core import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.models import s3_backends
from werkzeug.exceptions import BadRequest
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from .. import layout
from . import objects

_REGION, _HTTPS_PORT = "us-east-1", 443
_BUCKETS_FILE, _KEY_FILE = Path(layout.OBJECTS, "buckets.json"), Path(layout.OBJECTS, "key.pem")


class PersistentBackend:
    """Synchronizes moto's buckets, objects and incomplete uploads with `layout.OBJECTS`."""

    def __init__(self) -> None:
        self._moto = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._put, self._delete = self._moto.put_object, self._moto.delete_object
        self._dirty_keys: set[tuple[str, str]] = set()
        self._saved_buckets: list[str] = []
        self._saved_uploads: dict[str, Any] = {}
        # Every other write or delete, such as a copy or a completed multipart upload, calls these two methods.
        self._moto.put_object, self._moto.delete_object = self._track_keys(self._put), self._track_keys(self._delete)

    def _track_keys(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(bucket_name: str, key_name: str, *args: Any, **kwargs: Any) -> Any:
            result = method(bucket_name, key_name, *args, **kwargs)
            self._dirty_keys.add((bucket_name, key_name))
            return result

        return wrapper

    def load(self, buckets: Iterable[str]) -> None:
        for name in buckets:
            self._moto.create_bucket(name, _REGION)
        for stored_object in objects.list_objects():
            self.load_object(stored_object.path)
        # An upload's file name is a prefix of its parts' names, so it sorts before them.
        for file in sorted(objects.ensure_directory("uploads").iterdir()):
            bucket, upload, *part = file.name.split("+")
            if part:
                self._moto.upload_part(bucket, upload, int(part[0]), file.read_bytes())
            else:
                self._moto.buckets[bucket].multiparts[upload] = pickle.loads(file.read_bytes())
        self._saved_uploads = self._list_uploads()
        self.save()

    def load_object(self, path: str) -> None:
        bucket, _, name = path.partition("/")
        if bucket not in self._moto.buckets:
            return
        try:
            metadata, data = objects.load_object(path)
        except FileNotFoundError:
            self._delete(bucket, name)
            return
        key = self._put(bucket, name, data, etag=metadata.get("etag"))
        key.set_metadata(metadata["headers"])
        key.last_modified = datetime.fromtimestamp(metadata["written"], timezone.utc).replace(tzinfo=None)

    def save(self) -> None:
        if (buckets := list(self._moto.buckets)) != self._saved_buckets:
            objects.write_atomic(_BUCKETS_FILE, json.dumps(buckets).encode())
            self._saved_buckets = buckets
        while self._dirty_keys:
            bucket, name = self._dirty_keys.pop()
            if key := self._moto.get_object(bucket, name):
                mtime = key.last_modified.replace(tzinfo=timezone.utc).timestamp()
                metadata = {"written": mtime, "etag": key.etag.strip('"'), "headers": dict(key.metadata)}
                objects.save_object(f"{bucket}/{name}", key.value, by_job=True, **metadata)
            else:
                objects.delete_object(f"{bucket}/{name}")
        self._save_uploads()

    def _list_uploads(self) -> dict[str, Any]:
        """Return the incomplete multipart uploads and their parts, keyed by file name."""
        uploads = {}
        for name, bucket in self._moto.buckets.items():
            for upload in bucket.multiparts.values():
                uploads[f"{name}+{upload.id}"] = upload
                uploads.update({f"{name}+{upload.id}+{number}": part for number, part in upload.parts.items()})
        return uploads

    def _save_uploads(self) -> None:
        directory, uploads = objects.ensure_directory("uploads"), self._list_uploads()
        for name in sorted(self._saved_uploads.keys() - uploads.keys(), reverse=True):
            (directory / name).unlink()
        for name, item in uploads.items():
            if item is not self._saved_uploads.get(name):
                objects.write_atomic(directory / name, item.value if name.count("+") == 2 else _pickle_upload(item))
        self._saved_uploads = uploads


def _pickle_upload(upload: Any) -> bytes:
    upload_copy = copy.copy(upload)
    upload_copy.parts, upload_copy.partlist = {}, []
    return pickle.dumps(upload_copy)


def _move_bucket_into_path(environ: dict[str, Any]) -> None:
    """Rewrite a virtual-hosted-style request in `environ` as a path-style request to `s3/BUCKET`."""
    host, environ["HTTP_HOST"] = environ.get("HTTP_HOST", ""), "s3"
    if match := re.fullmatch(r"(.+)\.s3((\.[\w-]+)?\.amazonaws\.com)?(:\d+)?", host):
        for name in ("PATH_INFO", "RAW_URI", "REQUEST_URI"):
            environ[name] = f"/{match[1]}{environ[name]}"


def _create_app(backend: PersistentBackend) -> Callable[..., Iterable[bytes]]:
    moto, lock = create_backend_app("s3"), threading.Lock()

    def handle_request(environ: dict[str, Any], start_response: Any) -> Any:
        _move_bucket_into_path(environ)
        # moto verifies no credentials, but rejects an anonymous request, which is how public data is read.
        environ.setdefault("HTTP_AUTHORIZATION", "AWS anonymous:unchecked")
        # Read the body before locking: a slow client blocks no other, and an aborted one stores nothing, as on S3.
        try:
            body = Request(environ).get_data()
        except (BadRequest, OSError, ValueError):
            response = Response("<Error><Code>IncompleteBody</Code></Error>", 400)
        else:
            environ.update({"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))})
            with lock:
                for changed_path in objects.pop_changes():
                    backend.load_object(changed_path)
                response = Response.from_app(moto, environ, buffered=True)
                backend.save()
        path = quote(environ["PATH_INFO"], encoding="latin-1")
        line = f"{environ['REMOTE_ADDR']} {environ['REQUEST_METHOD']} {path} {response.status_code}\n"
        os.write(1, line.encode())
        start_response(response.status, response.headers.to_wsgi_list())
        return response.response

    return handle_request


def _create_certificate(servers: list[str]) -> None:
    """Create a self-signed certificate for `servers`. Each run has its own, which only its nodes trust."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(timezone.utc)
    subject = x509.Name.from_rfc4514_string("CN=windthrow")
    names = x509.SubjectAlternativeName([x509.DNSName(prefix + server) for server in servers for prefix in ("", "*.")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1)
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=30))
        .add_extension(names, critical=False)
        .sign(key, hashes.SHA256())
    )
    objects.write_atomic(_KEY_FILE, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    objects.write_atomic(Path(layout.S3_CERTIFICATE), certificate.public_bytes(Encoding.PEM))


def main(port: str, seed_directory: str, buckets: str, servers: str) -> None:
    """Serve S3, resuming any previous server's state. `buckets` and `servers` are space-separated names."""
    if not _BUCKETS_FILE.exists():
        for path in filter(Path.is_file, Path(seed_directory).rglob("*")):
            objects.save_object(str(path.relative_to(seed_directory)), path.read_bytes())
            path.unlink()
        _create_certificate(servers.split())
        objects.write_atomic(_BUCKETS_FILE, json.dumps(buckets.split()).encode())
    backend = PersistentBackend()
    backend.load(json.loads(_BUCKETS_FILE.read_bytes()))
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    app = _create_app(backend)
    http_server = make_server("0.0.0.0", int(port), app, threaded=True)
    https_server = make_server("0.0.0.0", _HTTPS_PORT, app, threaded=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(layout.S3_CERTIFICATE, _KEY_FILE)
    # Handshake in each request's thread, or a client that is partitioned mid-handshake would block all others.
    https_server.socket = tls.wrap_socket(https_server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=https_server.serve_forever, daemon=True).start()
    print("serving S3")
    http_server.serve_forever()
