"""Renders observations as text, from the Jinja templates in messages.toml. Nothing parses the result."""

import math
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2
from pydantic import JsonValue

from windthrow.checker.analysis.lineage import Origin
from windthrow.checker.analysis.quality import MetricComparison
from windthrow.checker.codes import Code, Signature
from windthrow.checker.judgement import Finding
from windthrow.checker.observation import Observation
from windthrow.common.values import format_count, format_duration, format_minutes
from windthrow.node.protocol.outputs import POSITION
from windthrow.scenario.spec import Verdict

_PSEUDO_COLUMNS = {"": "the index", POSITION: "position"}
TEMPLATES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def render_finding(observation: Observation) -> Finding:
    return Finding(
        code=observation.code,
        verdict=observation.code.verdict,
        message=_render_message(observation),
        expected=_encode_non_finite(observation.expected),
        actual=_encode_non_finite(observation.actual),
        location=observation.location,
        signature=observation.signature,
        exceptions=list(observation.exceptions),
        cause=render_cause(observation.code, observation.signature),
    )


def render_reason(finding: Finding) -> str:
    """Return the message of `finding`, which decides a verdict, noting that the job reported no error."""
    if finding.verdict in (Verdict.WRONG, Verdict.DIVERGED) and finding.code is not Code.VERIFY_FAILED:
        return f"the job exited with status 0, but {finding.message}"
    return finding.message


def render_cause(code: Code, signature: Signature | str) -> str:
    """Return the short phrase for a failure, or "" if `code` is not a job failure."""
    return _compile_template(TEMPLATES["causes"].get(code, "")).render(signature=str(signature))


def _render_message(observation: Observation) -> str:
    fields = {name: getattr(observation, name) for name in ("actual", "expected", "location", "related")}
    values = {name: _render_value(value) for name, value in (fields | observation.details).items()}
    message = _compile_template(TEMPLATES["messages"][observation.template]).render(values)
    return f"{message} ({observation.training_name})" if observation.training_name else message


def _render_value(value: object) -> object:
    match value:
        case Observation():
            return _render_message(value)
        case MetricComparison(actual=actual, expected=expected):
            return f"its metric is {actual:.6g}, against the twin's {expected:.6g}"
        case Origin(rounds=rounds, final_rounds=final_rounds) if rounds > final_rounds:
            return f"{rounds} rounds, where early stopping chose {final_rounds}"
        case Origin(rounds=rounds, final_rounds=final_rounds):
            return f"{rounds} of the {final_rounds} rounds"
    return value


def _encode_non_finite(value: JsonValue) -> JsonValue:
    """Replace NaN and infinity, which JSON lacks, with their names."""
    match value:
        case list():
            return [_encode_non_finite(item) for item in value]
        case dict():
            return {key: _encode_non_finite(item) for key, item in value.items()}
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _format_range(numbers: Sequence[float], spec: str = ",") -> str:
    return " to ".join(dict.fromkeys(format(number, spec) for number in (min(numbers), max(numbers))))


JINJA_ENV = jinja2.Environment(undefined=jinja2.StrictUndefined)
JINJA_ENV.filters |= {
    "number": lambda number, spec=",": format(number, spec),
    "range": _format_range,
    "counted": format_count,
    "duration": format_duration,
    "minutes": format_minutes,
    "percent": lambda fraction: f"{max(round(fraction * 20) * 5, 1)}%",
    "at": lambda text, line: f"{text.removesuffix('.')}, at {line}" if line else text,
    "columns": lambda names: " and ".join(_PSEUDO_COLUMNS.get(name, f"`{name}`") for name in names),
}
_compile_template = cache(JINJA_ENV.from_string)
