"""Patient retries."""

import os
import random
import time
from collections.abc import Iterator


def attempts(patient: bool = True) -> Iterator[int]:
    """Yield once per try, waiting longer each time, with jitter. The patient ten tries span about five minutes."""
    first_wait = float(os.environ.get("CRAWLMILL_RETRY_SECONDS", "1"))
    for attempt in range(10 if patient else 2):
        if attempt:
            time.sleep(first_wait * 1.7 ** (attempt - 1) * random.uniform(1, 1.5))
        yield attempt
