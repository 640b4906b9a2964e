"""What a crash, a failing disk or a later corral may make of a stored file."""

import random
import re

DAMAGES = {
    "cut": lambda old: old[: len(old) // 2],
    "garbage": lambda old: random.Random(1).randbytes(200),
    "empty": lambda old: b"",
    "zeros": lambda old: bytes(len(old)),
    "later": lambda old: re.sub(rb'( |"version":)1\b', rb"\g<1>9", old, count=1),
}
