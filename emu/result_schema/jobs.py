"""A result's rows about collectives and training."""

from emu.result_schema.stored_model import StoredModel


class CollectiveResult(StoredModel):
    """In training, a row is the mean of the groups that do the same thing, scaled back up.

    name, op, algorithm, ranks, groups, size_bytes: As planned. `ranks` are those of one group
    rounds: That each group completed
    time_us: The mean of a round: until its last rank has the result, from when the last launched it or the round before
        ended. `null`, as are the bandwidths, where a `scale` could put it more than 10% off
    algbw_gbytes_s: Size over time, with a GB of 10^9 bytes
    busbw_gbytes_s: That times 2(n-1)/n for `all_reduce`, 1 for `parameter_server`, and else (n-1)/n
    """

    name: str
    op: str
    algorithm: str
    ranks: int
    groups: int
    rounds: int
    size_bytes: int
    time_us: float | None
    algbw_gbytes_s: float | None
    busbw_gbytes_s: float | None


class TrainingResult(StoredModel):
    """Times and sizes are scaled back up.

    step_time_us: From the start until the last rank has finished, over `steps`
    compute_us, gpu_utilization: The time of a step in which a GPU computes, and its part of the whole
    samples_per_s, job_hours: From `samples_per_step` and `job_samples`
    gpus, parallel, scale, samples_per_step, job_samples: As planned
    gradient_bytes: One GPU's
    """

    step_time_us: float | None = None
    gpu_utilization: float | None = None
    samples_per_s: float | None = None
    job_hours: float | None = None
    gpus: int
    parallel: dict[str, int]
    scale: float
    gradient_bytes: int
    compute_us: float
    samples_per_step: int
    job_samples: int


class NcclRow(StoredModel):
    """One size, out of place.

    size_bytes, time_us, busbw_gbytes_s: As printed
    """

    size_bytes: int
    time_us: float
    busbw_gbytes_s: float


class NcclLog(StoredModel):
    """What a real run of nccl-tests measured.

    file, ranks, gpus_per_server, rows: As far as the log tells. `ranks` are those of one group
    groups: That each ran the operation at the same time, under `NCCL_TESTS_SPLIT`
    """

    file: str
    ranks: int | None
    groups: int = 1
    gpus_per_server: int | None
    rows: list[NcclRow]
