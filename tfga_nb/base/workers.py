"""One job for each listener of a study, on several cores."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from joblib import Parallel, cpu_count, delayed
from tqdm.auto import tqdm

MOST_WORKERS = 4  # each holds a listener in memory
JOBS_WORTH_A_WORKER = 5  # it takes seconds to start


def for_each_listener[T](job: Callable[[Any], T], items: Sequence[Any], title: str, here: bool = False) -> Iterable[T]:
    """The results in order, as they come. Few jobs run in this process, and so do those that must stay `here`."""
    workers = 1 if here else max(min(cpu_count(), MOST_WORKERS, len(items) // JOBS_WORTH_A_WORKER), 1)
    if workers > 1:  # joblib replaces a worker whose memory has grown, as by importing torch, and no job is lost
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    results = Parallel(workers, return_as="generator", batch_size=1, max_nbytes=None)(map(delayed(job), items))
    return tqdm(results, title, len(items), unit="listener", delay=2, leave=False)
