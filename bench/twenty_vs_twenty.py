"""Times 20 vs 20 with 1000 draws on 300 simulated rows of 50,000 voxels."""

import resource
import time

import numpy as np
from harness_plugins.metrics.scorers import TwentyVsTwenty

predicted, observed = np.random.default_rng(0).normal(size=(2, 300, 50_000))
started, processor = time.perf_counter(), time.process_time()
accuracy = TwentyVsTwenty().score(predicted, observed)
print(
    f"{time.perf_counter() - started:.1f} s ({time.process_time() - processor:.1f} s of CPU), "
    f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB, "
    f"mean accuracy {accuracy.mean():.3f}"
)
