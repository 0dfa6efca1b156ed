"""The agent's handling of output, for any read size."""

import base64
import importlib
from types import SimpleNamespace
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.node.agent import logs

SECRET = "s3cr3t-é-token"


def forward_output(data, read_size, patterns=(), head_size=logs.HEAD_SIZE, tail_size=logs.TAIL_SIZE, secret=SECRET):
    texts = []
    importlib.reload(logs)
    logs.channel = SimpleNamespace(
        send_message=lambda message: texts.append(message.text), start_thread=lambda target: None
    )
    logs.HEAD_SIZE, logs.TAIL_SIZE = head_size, tail_size
    logs.configure_logs([secret], {})
    logs.reset_logs(list(patterns), [])
    chunks = iter([data[start : start + read_size] for start in range(0, len(data), read_size)])
    reader = logs._Reader("job", SimpleNamespace(read=lambda size: next(chunks, b"")))
    logs._pipes.append(reader)
    reader.drain(len(data))
    logs.flush_logs()
    return "".join(texts)


@given(st.lists(st.sampled_from([SECRET, "a", "ü", "\n"]), max_size=30), st.integers(1, 40))
def test_secret_split_across_reads_is_redacted(parts, read_size):
    text = "".join(parts) + "\n"
    assert forward_output(text.encode(), read_size) == text.replace(SECRET, "[secret]")


@given(st.integers(-40, 40))
def test_secret_at_long_line_break_is_redacted(offset):
    text = "x" * (70_000 + offset) + SECRET + "y" * 70_000
    assert forward_output(text.encode(), 70_000).replace("\n", "") == text.replace(SECRET, "[secret]")


def test_oversized_log_retains_head_tail_and_last_matches():
    lines = [f"rmse={index}" if index % 10 == 0 and index < 900 else f"line {index}" for index in range(1000)]
    output = forward_output("\n".join(lines).encode(), 50, [r"rmse=(\S+)"], head_size=100, tail_size=100).splitlines()
    assert (output[0], output[-1]) == ("rmse=0", "line 999")
    assert [line for line in output if line.startswith("rmse")][-20:] == [
        f"rmse={index}" for index in range(700, 900, 10)
    ]
    assert len(output) < 60
    assert sum("omitted" in line for line in output) == 1


SPECIAL_SECRET = "Zq7 Lm/2~X>?v9é+Rt4???>>>Bn8"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("prefix", ["", "a:", "me:", "bob:"])
@pytest.mark.parametrize("suffix", ["", "\n", "@x"])
def test_base64_secret_is_redacted_at_any_offset(encode, prefix, suffix):
    encoded = encode((prefix + SPECIAL_SECRET + suffix).encode()).decode()
    for text in (encoded, quote(encoded, safe="")):
        start, placeholder, end = forward_output(text.encode(), 7, secret=SPECIAL_SECRET).strip().partition("[secret]")
        assert placeholder and len(start) <= 6 and len(end.replace("%3D", "=")) <= 8


@pytest.mark.parametrize(
    "text",
    [
        quote(SPECIAL_SECRET),
        quote_plus(SPECIAL_SECRET),
        quote(quote(SPECIAL_SECRET, safe="")),
        quote(SPECIAL_SECRET).replace("%3E", "%3e"),
    ],
)
def test_url_encoded_secret_is_redacted(text):
    assert forward_output(f"GET /?q={text}&n=1\n".encode(), 7, secret=SPECIAL_SECRET) == "GET /?q=[secret]&n=1\n"


def test_secret_in_line_wrapped_base64_is_redacted():
    secret = "".join(map(str, range(100)))
    assert set(forward_output(base64.encodebytes(secret.encode()), 1000, secret=secret).split()) == {"[secret]"}
