"""Trade against a misbehaving Kraken stand-in, crash at random, and audit the books."""

from argparse import ArgumentParser, ArgumentTypeError
from concurrent.futures import ProcessPoolExecutor
from functools import partial
import json
import os
import sys

from tqdm import tqdm

from .run import play
from .safeguards import WITHOUT
from .tally import FAILURES, Tally
from .world import MISHAPS

FINDINGS_SHOWN = 20


def positive(text):
    if (number := int(text)) < 1:
        raise ArgumentTypeError("must be at least 1")
    return number


def arguments():
    parser = ArgumentParser("scripts/chaos", description=__doc__)
    parser.add_argument("--runs", type=positive, default=100, help="how many runs (100)")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first run (0)")
    parser.add_argument("--jobs", type=positive, help="how many processes (one for each core)")
    parser.add_argument("--without", choices=WITHOUT, help="take a safeguard out; it should fail")
    parser.add_argument("--mishap", choices=MISHAPS, help="give every run this mishap")
    parser.add_argument("--until", choices=FAILURES, help="stop at the first such failure")
    parser.add_argument("--trace", action="store_true", help="print each call, order and diary row")
    return parser.parse_args()


def results(options):
    seeds = range(options.seed, options.seed + options.runs)
    job = partial(play, without=options.without, mishap=options.mishap, trace=options.trace)
    jobs = min(options.jobs or os.process_cpu_count(), options.runs)
    if jobs == 1:
        yield from map(job, seeds)
    else:
        with ProcessPoolExecutor(jobs) as pool:
            yield from pool.map(job, seeds, buffersize=4 * jobs)


def main():
    options, total = arguments(), Tally()
    for tally in tqdm(results(options), total=options.runs, unit="run", disable=None):
        total.add(tally)
        if total.summary.get(options.until):
            break
    for finding in total.findings[:FINDINGS_SHOWN]:
        print(f"Seed {finding.seed}, {finding.kind}: {finding.text}", file=sys.stderr)
    if total.unseen:
        print(f"Never seen, so not tested: {', '.join(total.unseen)}", file=sys.stderr)
    print(json.dumps(total.summary))
    return bool(total.findings or total.unseen)


if __name__ == "__main__":
    sys.exit(main())
