"""A digest inside a file, which tells whether the file is still as ssal wrote it."""

import hashlib
import re

BLANK = "ssal-sha256:" + "0" * 64
SEAL = re.compile(rb"ssal-sha256:([0-9a-f]{64})")


def sealed(content: bytes) -> bytes:
    """The content, with its digest in the place of the zeros of its `BLANK`."""
    digest = hashlib.sha256(content).hexdigest()
    return content.replace(BLANK.encode(), (BLANK[: -len(digest)] + digest).encode(), 1)


def is_intact(content: bytes) -> bool:
    seal = SEAL.search(content)
    if seal is None:
        return False
    return seal[1].decode() == hashlib.sha256(content.replace(seal[0], BLANK.encode(), 1)).hexdigest()
