"""The `s3` service: an S3 server on a dedicated node."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from windthrow.engines.services import S3, NodeInfo, Service, wrap_daemon
from windthrow.node import layout

DEFAULT_BUCKET = "windthrow"
BUCKET_ADDRESS = f"s3://{DEFAULT_BUCKET}"
_PORT, _LOG = 9000, "/tmp/s3/server.log"
_SEED_DIRECTORY = "first-objects"
_REGIONS = """
    us-east-1 us-east-2 us-west-1 us-west-2 ca-central-1 sa-east-1 eu-central-1 eu-north-1 eu-west-1 eu-west-2 eu-west-3
    ap-south-1 ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-southeast-1 ap-southeast-2
"""
_HOSTS = ["s3.amazonaws.com", *(f"s3.{region}.amazonaws.com" for region in _REGIONS.split())]
_SERVER_CODE = (
    f"import sys; sys.path += ['{layout.S3_SERVER}', '{layout.TOOLBOX}/lib']; "
    "from windthrow.node.s3.server import main; main(*sys.argv[1:])"
)


def is_bucket_name(name: str) -> bool:
    is_forbidden = re.search(r"\.\.|^(\d+\.){3}\d+$", name)
    return bool(re.fullmatch(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", name)) and not is_forbidden


class S3Server(Service):
    name = S3
    ports = ()  # the node has no other traffic, so faults need no port to identify it
    log_files = frozendict(requests=[_LOG])
    settings = frozendict()

    def __init__(self, buckets: Sequence[str], objects: Mapping[str, Path]) -> None:
        """`objects` maps `BUCKET/KEY` to the file with the object's initial content."""
        self._buckets = list(dict.fromkeys([DEFAULT_BUCKET, *buckets]))
        self._objects = objects

    def get_stages(self, workers: Sequence[str]) -> Sequence[Sequence[str]]:
        return [[S3]]

    def get_aliases(self) -> Mapping[str, str]:
        """Return the hosts of AWS's 17 default regions, for clients that ignore the endpoint, like `S3FileSystem()`."""
        names = [*_HOSTS, *(f"{bucket}.{host}" for bucket in self._buckets for host in (S3, *_HOSTS))]
        return dict.fromkeys(names, S3)

    def get_initial_files(self, node: str) -> Mapping[str, Path]:
        return {f"{_SEED_DIRECTORY}/{name}": path for name, path in self._objects.items()} if node == S3 else {}

    def get_environment(self, node: NodeInfo) -> dict[str, str]:
        # Use the host name, as a replacement has a new address. pyarrow's `from_uri` reads this from release 14.
        endpoint = f"http://{S3}:{_PORT}"
        return {
            "WINDTHROW_BUCKET": BUCKET_ADDRESS,
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_CA_BUNDLE": layout.S3_CERTIFICATE,
            "SSL_CERT_FILE": layout.S3_CERTIFICATE,  # pyarrow's
            "AWS_ACCESS_KEY_ID": "windthrow",
            "AWS_SECRET_ACCESS_KEY": "windthrow",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def get_start_command(self, node: NodeInfo) -> list[str]:
        args = [str(_PORT), f"{layout.WORK}/{_SEED_DIRECTORY}", " ".join(self._buckets), " ".join(_HOSTS)]
        return wrap_daemon(_LOG, "serving S3", [layout.PYTHON, "-I", "-S", "-u", "-c", _SERVER_CODE, *args])
