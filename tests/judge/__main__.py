"""Measures lineage and breaking changes on real models, with ZetaSQL as the judge.

Usage: make judge ARGS="CLONE..." with whole clones of mozilla/bigquery-etl and MIT-LCP/mimic-code.
"""

import argparse
import sys
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from random import Random

from judge import breaks, edges, oracle
from judge.cache import Cache
from judge.clones import Mimic, Mozilla
from judge.corpus import Corpus, LeftOut
from judge.figures import table

TRIALS = ("edges", "columns", "types")


def arguments():
    parser = argparse.ArgumentParser(prog="make judge", description=__doc__)
    parser.add_argument("clones", nargs="+", metavar="CLONE")
    parser.add_argument("--python", required=True, help="the Python that has ZetaSQL")
    parser.add_argument("--only", choices=TRIALS, action="append", help="run this trial. May be repeated")
    parser.add_argument("--sample", type=int, metavar="N", help="use N models, chosen by the seed")
    parser.add_argument("--seed", type=int, default=1, help="chooses the sample and the mutations")
    parser.add_argument("--match", default="", metavar="TEXT", help="use the models whose path contains this")
    parser.add_argument("--no-datahub", action="store_true", help="leave out DataHub's parser")
    parser.add_argument("--left-out", action="store_true", help="list each model that is left out, with the reason")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/catalog-sync-judge", metavar="FOLDER")
    return parser.parse_args()


def note(kind, path, *details):
    print(f"{kind}: {path}", *details, sep="\n    ", file=sys.stderr)


def gather(options, cache, zetasql):
    """Give the models to try, and a table of how many were left out."""
    candidates = []
    for repository in (Mozilla(options.clones, cache), Mimic(options.clones, cache)):
        corpus = Corpus(repository, zetasql)
        candidates += [(repository.name, corpus, path) for path in repository.queries() if options.match in path]
    Random(options.seed).shuffle(candidates)
    models, tallies = [], defaultdict(Counter)
    for name, corpus, path in candidates:
        if len(models) == options.sample:
            break
        try:
            models.append(corpus.model(path))
            tallies[name]["Accepted"] += 1
        except LeftOut as reason:
            tallies[name][reason.kind] += 1
            if options.left_out:
                note("left out", path, str(reason)[:200])
    names = sorted(tallies)
    rows = [[kind, *(tallies[name][kind] for name in names)] for kind in sorted(set().union(*tallies.values()))]
    return sorted(models, key=lambda model: model.path), table(["Models", *names], rows)


def main():
    options = arguments()
    cache = Cache(options.cache)
    with closing(oracle.zetasql(options.python, cache)) as zetasql, closing(oracle.datahub(cache)) as datahub:
        models, summary = gather(options, cache, zetasql)
        if not models:
            sys.exit("No model was accepted. Check --match, and see --left-out.")
        print(summary, flush=True)
        for trial in options.only or TRIALS:
            if trial == "edges":
                figures = edges.run(models, zetasql, None if options.no_datahub else datahub, note)
            else:
                figures = breaks.run(trial, models, zetasql, options.seed, note)
            print(f"\n{figures}", flush=True)


main()
