"""Faults. Each module defines one kind: its keys, its injection and its evidence."""

from typing import Annotated

from pydantic import Field

from windthrow.faults.bandwidth import Bandwidth
from windthrow.faults.blackhole import Blackhole
from windthrow.faults.close import Close
from windthrow.faults.corrupt import Corrupt
from windthrow.faults.delay import Delay
from windthrow.faults.disk_full import DiskFull
from windthrow.faults.drain import Drain
from windthrow.faults.execute import Exec
from windthrow.faults.kill import Kill
from windthrow.faults.latency import Latency
from windthrow.faults.partition import Partition
from windthrow.faults.pause import Pause
from windthrow.faults.refuse import Refuse
from windthrow.faults.reset import Reset
from windthrow.faults.truncate import Truncate

_NetworkFault = Reset | Close | Truncate | Blackhole | Latency | Bandwidth | Partition | Refuse
_Fault = Kill | Pause | _NetworkFault | Delay | Corrupt | DiskFull | Drain | Exec
AnyFault = Annotated[_Fault, Field(discriminator="kind")]
