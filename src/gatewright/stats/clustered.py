"""Proportions over items that come in clusters, such as several answers to one question."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace

from gatewright.core import Rate
from gatewright.stats.proportion import rate

_TAIL = 0.025


def clustered_rate(outcomes: Iterable[tuple[Hashable, bool | None]]) -> Rate:
    """The share of true outcomes among (cluster, outcome) items, where None is an error.

    The 95% interval is Clopper-Pearson at the effective sample size (after Korn and Graubard).
    It contains the interval of `rate`, and equals it when every cluster has one item.
    """
    counts: Counter[Hashable] = Counter()
    sizes: Counter[Hashable] = Counter()
    errors = 0
    for cluster, outcome in outcomes:
        if outcome is None:
            errors += 1
        else:
            counts[cluster] += bool(outcome)
            sizes[cluster] += 1
    exact = rate(counts.total(), sizes.total(), errors)
    if len(sizes) == exact.total:
        return exact
    if_unanimous = sum(size**2 for size in sizes.values()) / exact.total
    effect = _design_effect([(counts[key], size) for key, size in sizes.items()], if_unanimous)
    hits, misses = exact.count / effect, (exact.total - exact.count) / effect
    low, high = _lower_bound(hits, misses), 1 - _lower_bound(misses, hits)
    # No variance shows a rare kind of cluster that goes one way whole and that the sample missed,
    # so each bound leaves room for as many of those as could have gone unseen.
    seen, share = _lower_bound(exact.total / if_unanimous, 0), exact.count / exact.total
    return replace(
        exact,
        low=min(low, exact.low, seen * share),
        high=max(high, exact.high, 1 - seen * (1 - share)),
    )


def _design_effect(clusters: list[tuple[int, int]], if_unanimous: float) -> float:
    """How many items of these (count, size) clusters are worth one independent item.

    `if_unanimous` is the worst case (Kish's), where the items of a cluster always agree.
    """
    total = sum(size for _, size in clusters)
    witnesses = min(
        sum(count > 0 for count, _ in clusters), sum(count < size for count, size in clusters)
    )
    if witnesses == 0 or len(clusters) == 1:
        return if_unanimous

    share = sum(count for count, _ in clusters) / total
    surprises = [
        ((count - share * size) ** 2 / (share * (1 - share)), size) for count, size in clusters
    ]
    freedom = len(clusters) - 1
    robust = sum(surprise for surprise, _ in surprises) / total * len(clusters) / freedom

    # The robust variance is far too small when the large clusters happen to hold no event.
    # The correlation, which small clusters show too, says what the large ones could have done.
    dispersion = sum(surprise / size for surprise, size in surprises) / freedom
    correlation = (dispersion - 1) / ((total - if_unanimous) / freedom - 1)
    modelled = 1 + (if_unanimous - 1) * min(max(correlation, 0.0), 1.0)

    # Few clusters with the rarer outcome say little, so the worst case counts as one more.
    return (witnesses * max(robust, modelled) + if_unanimous) / (witnesses + 1)


def _lower_bound(hits: float, misses: float) -> float:
    """The Clopper-Pearson bound, for counts that need not be whole."""
    from scipy.special import betaincinv

    return float(betaincinv(hits, misses + 1, _TAIL)) if hits else 0.0
