"""The small jobs that let people act from Dagster's UI."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg


@contextmanager
def refusing() -> Iterator[None]:
    """Fails the run with the sentence about bad input, which Dagster would otherwise show under an error of its own."""
    try:
        yield
    except ValueError as error:
        raise dg.Failure(str(error), allow_retries=False) from error


def job_of(op: dg.OpDefinition, name: str, description: str) -> dg.JobDefinition:
    """Makes a job of one op, with its own executor and IO manager, so that it starts none of the user's."""

    @dg.job(
        name=name,
        description=description,
        executor_def=dg.in_process_executor,
        resource_defs={"io_manager": dg.mem_io_manager},
        tags={"dagster/max_retries": "0"},
    )
    def job() -> None:
        op()

    return job
