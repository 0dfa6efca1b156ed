"""The part of a run's outcome that a baseline stores and compares: mainly its verdict, code and signature."""

import re
import textwrap
from typing import Self

from pydantic import StrictBool

from windthrow.checker import Code, Finding, Judgement, render_cause
from windthrow.common.values import Model
from windthrow.scenario.spec import Expect, Verdict

_HEALTH = {Verdict.PASSED: 4, Verdict.RECOVERED: 4, Verdict.DEGRADED: 2}
BARE_EXIT_CODES = (Code.VERIFY_FAILED, Code.NONZERO_EXIT)
"""Any problem could have caused one of these."""
_MAX_CAUSE_LENGTH = 200
_MAX_SIGNATURE_LENGTH = 150
"""Below the length at which a stored signature is cut, which may be inside a word."""
_DEFECTS = (Verdict.HUNG, Verdict.FAILED, Verdict.WRONG, Verdict.DIVERGED, Verdict.DEGRADED)


def get_symptom(finding: Finding) -> str:
    """Return the last line of output if `finding` is a bare exit status, and otherwise its message."""
    return str(finding.actual) if finding.code in BARE_EXIT_CODES and finding.actual else finding.message


class State(Model):
    verdict: Verdict
    code: Code | None = None
    """None unless the job is at fault: the code of a successful run may vary between runs of one cell."""
    signature: str = ""
    without_faults: StrictBool = False
    """The verdict, code and signature are the twin's: the job is broken before any fault."""
    unmet: StrictBool = False
    """The verdict is the expected one, but something else under `expect` does not hold."""

    @classmethod
    def from_judgement(cls, judgement: Judgement, expect: Expect | None = None) -> Self:
        if judgement.without_faults:
            return cls.from_finding(judgement.root_finding, without_faults=True)
        is_unmet = bool(expect and judgement.verdict in expect.verdict and not judgement.as_expected)
        return cls.from_finding(judgement.root_finding, unmet=is_unmet)

    @classmethod
    def from_finding(cls, finding: Finding, *, without_faults: bool = False, unmet: bool = False) -> Self:
        assert finding.verdict, "a hazard is not a run's outcome"
        code, signature = (finding.code, str(finding.signature)) if finding.verdict in _DEFECTS else (None, "")
        return cls(verdict=finding.verdict, code=code, signature=signature, without_faults=without_faults, unmet=unmet)

    @property
    def cause(self) -> str:
        """`code` and `signature` as a phrase, for display only."""
        return render_cause(self.code, self.signature) if self.code else self.signature

    def describe_cause(self, error: str = "") -> str:
        """Return `cause` for a reader. An exception is quoted from `error`, or else with `…` for each masked value."""
        if self.code is not Code.EXCEPTION:
            return self.cause
        if error:
            return textwrap.shorten(error, _MAX_CAUSE_LENGTH, placeholder=" …")
        return re.sub(r"\b(PATH|N)\b", "…", textwrap.shorten(self.signature, _MAX_SIGNATURE_LENGTH, placeholder=" …"))

    @property
    def health(self) -> int:
        """0 for every kind of failure; higher is better."""
        return max(_HEALTH.get(self.verdict, 0) - self.unmet, 0)

    @property
    def is_healthy(self) -> bool:
        return self.health == _HEALTH[Verdict.PASSED]

    @property
    def label(self) -> str:
        label = self.verdict + (" without faults" if self.without_faults else "")
        return f"{label}, short of `expect`" if self.unmet else label

    def __str__(self) -> str:
        return f"{self.label} ({self.describe_cause()})" if self.cause else self.label
