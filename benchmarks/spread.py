"""Simulates the spread test: `python benchmarks/spread.py [RUNS]`. It starts no cluster, and is seeded.

A synthetic run has 8 independent values from one distribution, and gets twins one at a time until all 8 are classified.
Correlated values raise fewer false alarms.
"""

import math
import random
import statistics
import sys
import time

from windthrow.checker.analysis.spread import SpreadResult, classify_value

VALUE_COUNT = 8
RUN_COUNT = 70_000
SHIFTS = (5, 10, 15, 20, 30, 100, 1000)


def create_binomial(trial_count, probability):
    """Return a binomial sampler. Python 3.11 has no `binomialvariate`."""
    total, weights = 0, []
    for hit_count in range(trial_count + 1):
        total += (
            math.comb(trial_count, hit_count) * probability**hit_count * (1 - probability) ** (trial_count - hit_count)
        )
        weights.append(total)
    return lambda rng: rng.choices(range(trial_count + 1), cum_weights=weights)[0]


DISTRIBUTIONS = {
    "normal": (lambda rng: rng.gauss(1000, 1), 0),
    "uniform": (lambda rng: rng.uniform(1000, 1001), 0),
    "binomial: 80% of 1,000 rows": (create_binomial(1000, 0.8), 1),
    "whole numbers, mostly tied: 20 ± 0.4": (lambda rng: round(rng.gauss(20, 0.4)), 1),
    "whole numbers, skewed: 20 ± 30%": (lambda rng: round(rng.lognormvariate(3, 0.3)), 1),
    "log-normal, by a factor of 1.6": (lambda rng: rng.lognormvariate(3, 0.5), 0),
    "log-uniform, from 0.0001 to 0.3": (lambda rng: 10 ** rng.uniform(-4, -0.5), 0),
    "an accuracy near 0.99, with a log-normal error": (lambda rng: 1 - rng.lognormvariate(-4.6, 0.5), 0),
    "heavy tails: Laplace": (lambda rng: 1000 + rng.expovariate(1) - rng.expovariate(1), 0),
    "heavy tails: Student, 5 degrees": (lambda rng: 1000 + rng.gauss() / math.sqrt(rng.gammavariate(2.5, 0.4)), 0),
}
"""The sampler and the `step` of each distribution."""
UNSUPPORTED_DISTRIBUTIONS = {
    "a constant plus an exponential": (lambda rng: 1000 + rng.expovariate(1), 0),
    "normal, but far off 1 time in 20": (lambda rng: rng.gauss(1000, 1) + 100 * (rng.random() < 0.05), 0),
}


def classify_sample(rng, sampler, step, shift=0):
    """Return whether one sampled value is outside the spread, and the number of twins needed."""
    value, twins = sampler(rng) + shift, [sampler(rng)]
    while (result := classify_value(value, twins, step=step)) is SpreadResult.UNDECIDED:
        twins.append(sampler(rng))
    return result is SpreadResult.OUTSIDE, len(twins)


def simulate_healthy(rng, sampler, step, run_count):
    """Return the false alarms per 1,000 runs, and the twin counts of each value and of each run."""
    alarm_count, by_number, by_run = 0, [], []
    for _ in range(run_count):
        flags, twin_counts = zip(*[classify_sample(rng, sampler, step) for _ in range(VALUE_COUNT)], strict=True)
        alarm_count += any(flags)
        by_number += twin_counts
        by_run.append(max(twin_counts))
    return 1000 * alarm_count / run_count, by_number, by_run


def measure_power(rng, shift, run_count):
    """Return the detection rate for a normal value that is off by `shift` deviations, and the mean twin count."""
    flags, twin_counts = zip(
        *[classify_sample(rng, lambda rng: rng.gauss(1e6, 1), 0, shift) for _ in range(run_count)], strict=True
    )
    return statistics.fmean(flags), statistics.fmean(twin_counts)


def main(run_count):
    rng = random.Random(1)
    print("| spread | false alarms in 1,000 runs | mean twins, 1 number | mean twins, 8 numbers | runs settled by 3 |")
    print("|---|---|---|---|---|")
    for distributions, count in ((DISTRIBUTIONS, run_count), (UNSUPPORTED_DISTRIBUTIONS, run_count // 5)):
        for name, (sampler, step) in distributions.items():
            alarm_count, by_number, by_run = simulate_healthy(rng, sampler, step, count)
            means = f"{statistics.fmean(by_number):.1f} | {statistics.fmean(by_run):.1f}"
            print(
                f"| {name} | {alarm_count:.2f} | {means} | {sum(twins <= 3 for twins in by_run) / count:.0%} |",
                flush=True,
            )
    print("\n| shift, in standard deviations | blamed | mean twins |\n|---|---|---|")
    for shift in SHIFTS:
        detection_rate, mean_twins = measure_power(rng, shift, 2000)
        print(f"| {shift:,} | {detection_rate:.0%} | {mean_twins:.1f} |")
    print(f"\n{time.process_time():.0f} seconds of CPU")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else RUN_COUNT)
