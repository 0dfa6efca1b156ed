"""Computes the verdict, as a pure function of a record and its twins'. Every command uses `judge_record`."""

from windthrow.checker.codes import Code
from windthrow.checker.judge import find_failure, judge_record
from windthrow.checker.judgement import Finding, Judgement
from windthrow.checker.messages import render_cause
from windthrow.checker.result import Result

__all__ = ["Code", "Finding", "Judgement", "Result", "find_failure", "judge_record", "render_cause"]
