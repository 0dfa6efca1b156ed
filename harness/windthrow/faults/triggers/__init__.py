"""Triggers: the points at which a fault can fire. Each module defines one, and adds one key to `at`."""

from windthrow.faults.triggers.after import AfterDelay
from windthrow.faults.triggers.base import Trigger
from windthrow.faults.triggers.log import AtText
from windthrow.faults.triggers.phase import AtPhase
from windthrow.faults.triggers.round import AtRound

TRIGGERS: list[type[Trigger]] = [AtRound, AtPhase, AtText, AfterDelay]
