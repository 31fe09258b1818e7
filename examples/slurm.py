"""Scores a suite on four SLURM jobs, each with a GPU: python slurm.py SUITE"""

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
        # Dask would count the cache's mapped files as memory, and stop the worker.
        worker_extra_args=["--memory-limit", "0"],
        scheduler_options={"dashboard": False},
    ) as cluster:
        cluster.scale(jobs=4)
        results = harness.run(suite, scheduler=cluster.scheduler_address)
    sys.exit(1 if results.failed else 0)


if __name__ == "__main__":
    main(sys.argv[1])
