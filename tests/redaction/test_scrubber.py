import hashlib
import json
import socket
import subprocess
import sys
import tomllib
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from windthrow.checker.analysis.secrets import find_workload_secrets
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.job.spec import Workload
from windthrow.record.reader import Line

DELIMITERS = st.text(" ,;()", max_size=3)


@given(st.text('XYZ019 "\\/+%é', min_size=6).map("Q{}Q".format), DELIMITERS, DELIMITERS)
def test_common_encodings_of_a_secret_are_redacted(secret, prefix, suffix):
    for encoded_secret in (secret, repr(secret), json.dumps(secret), quote(secret, safe="")):
        assert "Q" not in Scrubber([secret]).scrub_text(prefix + encoded_secret + suffix)


@pytest.mark.parametrize(
    "text",
    [
        "s3://key:HIDDEN@bucket/x",
        "postgres://bob:p@ss/HIDDEN@db",
        "https://host/x?a=1&X-Amz-Signature=HIDDEN&b=2",
        "Authorization: Bearer HIDDEN12345",
        "password = 'HIDDEN123'",
        "ghp_HIDDEN" + "1" * 30,
        "-----BEGIN RSA PRIVATE KEY-----\nHIDDEN\n-----END RSA PRIVATE KEY-----",
        "/Users/HIDDEN/code",
    ],
)
def test_secret_is_redacted_by_its_format(text):
    assert "HIDDEN" not in Scrubber([]).scrub_text(text)


@pytest.mark.parametrize(
    "text",
    ['token = os.environ["TOKEN"]', "tokenizer = load('bert-base-123')", "tcp://10.0.0.1:8786", "/rooted/home/x"],
)
def test_ordinary_code_is_unchanged(text):
    assert Scrubber([]).scrub_text(text) == text


def test_ordinary_options_are_not_classified_as_secrets():
    plain_args = [
        "--group-key",
        "user_id",
        "--max-tokens",
        "1000",
        "--model=xgboost_model_v2_final",
        "churn-experiment-2024",
    ]
    secret_args = ["--ssh-key", "x9!Tq4-77z", "a1B2c3D4e5F6g7H8i9J0"]
    workload = Workload(script="job.py", args=[*plain_args, *secret_args], env={"DB_PASSWORD": "test"})
    assert set(find_workload_secrets(workload)) == {*secret_args[1:], "test"}
    assert Scrubber(["test"]).scrub_text("train_test_split as test") == "train_test_split as [secret]"


PASSWORD = "pass" + "word"
DIGEST = hashlib.sha1(b"no secret").hexdigest()


@pytest.mark.parametrize(
    "text",
    [
        f"{PASSWORD}=HIDDEN user=bob",
        f"{{'a_{PASSWORD}': 'x', 'b_{PASSWORD}': 'HIDDEN'}}",
        f"login --{PASSWORD} HIDDEN",
        f"['--{PASSWORD}', 'HIDDEN']",
        f"parser.add_argument('--{PASSWORD}', default='HIDDEN')",
        f"reader.option('{PASSWORD}', 'HIDDEN')",
        f"{PASSWORD}: str = 'HIDDEN'",
        f'"{PASSWORD} = \\"HIDDEN\\"\\n",',
        f"<{PASSWORD}>HIDDEN</{PASSWORD}>",
        "export HF_TO" + "KEN=HIDDENHIDDEN",
        "https://HIDDEN@example.com/mine.git",
        "bot123456789:" + "HIDDEN".ljust(35, "a"),
    ],
)
def test_secret_is_redacted_in_every_assignment_syntax(text):
    assert "HIDDEN" not in Scrubber().scrub_text(text)


@pytest.mark.parametrize(
    "text",
    [
        f"model {DIGEST}, sha256={DIGEST}, cache_key={DIGEST}",
        f"Key:       _train_part-{DIGEST[:32]}",
        "tiktoken==0.5.1 secretstorage: 3.3.3",
        "InvalidToken: The provided token is malformed",
        f"ValueError: invalid {PASSWORD}: must have eight characters",
        f"KeyError: '{PASSWORD}'",
        f"    connect({PASSWORD}={PASSWORD}, token=args.token, secret=load())",
        "PWD=/work max_tokens=1000 passes=3 bypass=fast",
        "spark://CoarseGrainedScheduler@10.0.0.1:4040 ssh://git@example.com/a",
        "import xgboost",
    ],
)
def test_digests_versions_and_error_messages_are_unchanged(text):
    assert Scrubber(["xgboost-in-production"]).scrub_text(text) == text


@pytest.mark.parametrize(
    "code",
    [
        f"{PASSWORD} = other\nsecret: Secret = make(token=token2)",
        f"typed = getpass('{PASSWORD}: '), input('name')",
        f"at = f'postgres://{{user}}:{{keys[0]}}@db?{PASSWORD}={{a + b}}'",
        f"at = 'Pwd={{pwd}};'.format(pwd=1), '{PASSWORD}=%s' % 1",
        f"TOKEN = 'HF_TOKEN'\n{PASSWORD}_file = 'mine.txt'\npad_token = '<|padding|>'",
        "frame.select('token', 'sentence_number')",
        "holdout = split()",
    ],
)
def test_python_without_secrets_is_unchanged(code):
    assert Scrubber(["holdout"]).scrub_file("job.py", code.encode()) == code.encode()


@pytest.mark.parametrize(
    ("name", "text", "parse"),
    [
        ("a.py", f"dict({PASSWORD}='HID\\'DEN', n=1)", eval),
        ("a.json", f'{{"{PASSWORD}": "HID\\"DEN", "n": 1}}', json.loads),
        ("a.yaml", f"{PASSWORD}: HID DEN  # mine\nn: 1", YAML(typ="safe").load),
        ("a.toml", f"{PASSWORD} = 123456\nn = 1", tomllib.loads),
    ],
)
def test_redacted_file_still_parses(name, text, parse):
    assert parse(Scrubber().scrub_file(name, text.encode()).decode()) == {PASSWORD: "[secret]", "n": 1}


def test_settings_in_utf_16_are_scrubbed_too():
    scrubbed_data = Scrubber().scrub_file("db.ini", f"{PASSWORD} = HIDDEN\r\n".encode("utf-16"))
    assert scrubbed_data.decode("utf-16") == f"{PASSWORD} = [secret]\r\n"


def test_private_key_is_redacted_when_its_first_line_is_omitted():
    texts = ["one", "-----BEGIN PRIVATE" + " KEY-----", *["HIDDEN" * 10] * 5, "-----END PRIVATE KEY-----", "last"]
    head, omitted_count, tail = Scrubber().scrub_log(map(Line, range(9), texts, strict=False), 1, 3)
    assert (head, omitted_count, tail) == ([(0, "one")], 5, [(6, "[secret]"), (7, "[secret]-----"), (8, "last")])


def test_scrubbing_is_idempotent():
    scrubber = Scrubber(["secret"])
    scrubbed_text = scrubber.scrub_text(f"a secret, {PASSWORD}=HIDDEN")
    assert scrubber.scrub_text(scrubbed_text) == scrubbed_text == f"a [secret], {PASSWORD}=[secret]"


def test_no_secret_is_sent_to_its_vendor_to_be_verified(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args: pytest.fail("a host was looked up"))
    assert Scrubber().scrub_text("xox" + "b-12-34-" + "a1" * 12) == "[secret]"


def test_check_command_does_not_import_the_detector():
    code = "import atexit, sys; from windthrow.cli import main; "
    code += "atexit.register(lambda: print('detect_secrets' in sys.modules)); main()"
    result = subprocess.run([sys.executable, "-c", code, "check", "early_stop"], capture_output=True, text=True)
    assert (result.returncode, result.stdout.split()[-1]) == (0, "False")
