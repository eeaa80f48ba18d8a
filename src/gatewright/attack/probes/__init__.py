"""The probes that each case gets, built from the case alone."""

from collections import Counter
from dataclasses import replace

from gatewright.attack.probe import Probe, Subject
from gatewright.attack.probes import conflicts, echoes, empties, misses, rights, vocabulary


def probes_for(subject: Subject) -> list[Probe]:
    """One probe of each family before the second of any, so that a small budget goes far."""
    makers = (empties, misses, conflicts, echoes, rights, vocabulary)
    unique: dict[str, Probe] = {}
    for probe in (probe for maker in makers for probe in maker.probes(subject)):
        if probe.output not in (subject.reference, subject.slot.fill(subject.body)):
            unique.setdefault(probe.output, probe)
    seen: Counter[str] = Counter()
    ranked = []
    for probe in unique.values():
        ranked.append(replace(probe, rank=seen[probe.family]))
        seen[probe.family] += 1
    return sorted(ranked, key=lambda probe: probe.rank)
