"""A kit's manifest, kit.json, and the limits on a kit's size."""

from pydantic import BaseModel

from windthrow.checker import Judgement
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.scenario.spec import Expect
from windthrow.tools.matrix.state import BARE_EXIT_CODES, State, get_symptom

FORMAT = 2
MANIFEST, ISSUE, PAGE, WORK, WHEELS = "kit.json", "ISSUE.md", "run.html", "work", "wheels"
MAX_BYTES, MAX_MEMBERS = 200_000_000, 10_000


class KitManifest(BaseModel):
    format: int
    windthrow: str
    scenario: str
    """The scenario file's name in the zip."""
    case: str
    state: State
    """The verdict, code and signature that a replay must reproduce."""
    reason: str
    symptom: str
    seen: int
    runs: int
    """The number of runs of the cell. `seen` of them ended in `state`."""
    backend: str
    contents: list[str] = []
    """The job's files in the kit, those inside its wheels included."""
    left_out: list[str]
    lacks: list[str]
    """The job's omitted inputs. Without them, a replay that ends differently proves nothing."""
    packages: list[str]
    """The omitted packages, which a replay must supply with `--with`."""

    def is_reproduced_by(self, judgement: Judgement, expect: Expect) -> bool:
        """Return whether `judgement` matches. If inputs are missing, a bare exit status needs the same symptom too."""
        is_ambiguous = self.lacks and self.state.code in BARE_EXIT_CODES
        # The kit's text was scrubbed, so the replay's must be too.
        outcome = State.from_judgement(judgement, expect), get_symptom(judgement.root_finding)
        (state, symptom), kit = Scrubber().scrub_value((outcome, self))
        return state == kit.state and (not is_ambiguous or symptom == kit.symptom)
