"""Parts of the compiler that a large game may need.

- `rule_table` makes a jump table of rules, such as one for each kind of card.
- `compiled_as` gives a rule different bodies for plain Python and for compiled code.
- `stack_record` gives the compiled body of such a rule a few kilobytes of scratch space.
- `Job` runs a compiled loop over a `Bundle` of writable arrays on `available_cores()`, such as to fill large tables.
- `fingerprint` hashes such a loop, for the key under which `kit.cache` stores its result.
"""

from playmill.jit.bundle import Bundle
from playmill.jit.compiler import compiled_as
from playmill.jit.dispatch import rule_table
from playmill.jit.fingerprint import fingerprint
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.memory import stack_record
from playmill.utils.resources import available_cores

__all__ = ["STATUS_OK", "Bundle", "Job", "available_cores", "compiled_as", "fingerprint", "rule_table", "stack_record"]
