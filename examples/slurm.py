"""Scores a suite on four SLURM jobs at a time, each with a GPU: python slurm.py SUITE"""

import sys

from dask_jobqueue import SLURMCluster

import harness


def main(suite: str) -> None:
    with SLURMCluster(
        cores=8,
        processes=1,  # One model at a time on each job, with all its cores.
        memory="32GB",
        walltime="04:00:00",
        job_extra_directives=["--gres=gpu:1"],
        job_script_prologue=["export HF_HUB_OFFLINE=1"],  # After `harness fetch SUITE`.
        worker_extra_args=[
            "--memory-limit 0",  # Or Dask would count the cache's mapped files, and stop it.
            "--lifetime 230m",  # Each worker hands its work back before its walltime,
            "--lifetime-stagger 4m",  # and not all at once.
        ],
        scheduler_options={"dashboard": False},
    ) as cluster:
        cluster.adapt(minimum_jobs=4, maximum_jobs=4)  # A new job follows each one that ends.
        # `wait` is the minutes that may pass with no job running, as when all are in the queue.
        results = harness.run(suite, scheduler=cluster.scheduler_address, wait=12 * 60)
    sys.exit(1 if results.failed else 0)


if __name__ == "__main__":
    main(sys.argv[1])
