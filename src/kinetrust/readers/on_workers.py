"""Lets a cluster's workers read and clean their own people's files, and keep the samples.

Cleaning settles some things for the whole study, such as its rate, channels and units. A worker
sees only a part, so the parts count only if all of them settle those alike. Otherwise the files are
read here after all, and a finding says why.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding
from kinetrust.data.modality import Sensors
from kinetrust.data.spelling import person_key, spelling_key
from kinetrust.data.windows import Origin, similar_subject_findings
from kinetrust.preprocessing.cleaning import PartSummary
from kinetrust.preprocessing.duplicates import with_copies_marked
from kinetrust.preprocessing.spelling import merge_labels
from kinetrust.preprocessing.tally import Tally
from kinetrust.readers.discovery import find_sources
from kinetrust.readers.labels.participants import Participants
from kinetrust.readers.many_files import read_sources
from kinetrust.readers.reading import label_and_clean, read_study
from kinetrust.readers.source import Source
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.kept import as_array, keep
from kinetrust.runtime.text import natural_key

# The parts follow from the files alone, so the size of the cluster has no say in any rounding.
_FEWEST_PARTS, _MOST_BYTES = 8, 2**27
# What is counted file by file, and so adds up over the parts.
_ADDITIVE = frozenset(
    """all-background absurd-values bursts-evened clipped clock-restart clock-set-back clock-wrapped
    counter-skips damaged-blocks date-order daylight-saving empty-file file-cut-short flat gap
    idle-sleep missing-values packets-lost rate-differs recording-skipped resampled rows-apart
    rows-dropped rows-reordered rows-repeated sensors-apart shared-timestamps signals-not-read
    spans-overlap subject-unlabelled tables-unread time-unit-assumed units-converted unlabelled
    zero-rows""".split()  # noqa: SIM905
)
_NO_SAMPLES = np.empty((0, 0), np.float32)


class _Part(NamedTuple):
    data: Dataset
    tally: Tally
    summary: PartSummary


class _NotInPartsError(Exception):
    """Says why the study must be read as a whole."""


def read_on_workers(study: Source, participants: Participants | None) -> Dataset:
    """Give what `read_study` gives for a folder."""
    attempt = study.with_fresh_tally()
    try:
        parts = _read_parts(attempt, participants)
        if reason := next(_disagreements(parts), ""):
            raise _NotInPartsError(reason)
    except _NotInPartsError as error:
        data = read_study(study, participants)
        message = (
            f"The cluster's workers did not read the files, since {error}. This machine read them "
            "and held the features, which changes no result."
        )
        return replace(data, findings=(*data.findings, Finding("read-here", "info", message)))
    for tally in (attempt.tally, *(part.tally for part in parts)):
        study.tally.absorb(tally)
    return _joined(parts, study)


def _read_parts(study: Source, participants: Participants | None) -> list[_Part]:
    if study.spans:
        raise _NotInPartsError("--spans is matched against all recordings at once")
    sources = find_sources(study)
    if sources[0].is_study:
        raise _NotInPartsError("the data is one table or a manifest")
    batches = _by_people([replace(source, path=source.path.absolute()) for source in sources])
    calls = [partial(_read, study, some, [*map(_stamp, some)], participants) for some in batches]
    parts = []
    for arrays, part in keep(calls, range(len(calls)), "Reading files"):
        if isinstance(part, str):
            raise _NotInPartsError(part)
        each = zip(part.data, arrays, strict=True)
        recordings = tuple(replace(r, samples=as_array(samples)) for r, samples in each)
        parts.append(part._replace(data=replace(part.data, recordings=recordings)))
    return parts


def _stamp(source: Source) -> tuple[int, int]:
    """Tells a worker that it sees the same file, also when it reads again for a lost one."""
    found = source.path.stat()
    return found.st_size, int(found.st_mtime)


def _by_people(sources: Sequence[Source]) -> list[list[Source]]:
    people = defaultdict(list)
    for source in sources:
        people[person_key(source.known.get("subject", source.name))].append(source)
    sizes = {who: sum(_stamp(source)[0] for source in theirs) for who, theirs in people.items()}
    most = min(sum(sizes.values()) / _FEWEST_PARTS, _MOST_BYTES)
    batches, filled = list[list[Source]](), np.inf
    for who in sorted(people, key=natural_key):
        if filled >= most:
            batches.append([])
            filled = 0
        batches[-1] += people[who]
        filled += sizes[who]
    return batches


def _read(
    study: Source,
    sources: list[Source],
    stamps: list[tuple[int, int]],
    participants: Participants | None,
) -> tuple[list[Floats], _Part | str]:
    """Give the samples apart from the rest, or the reason why there are none."""
    study, summary = study.with_fresh_tally(), PartSummary()
    try:
        for source, stamp in zip(sources, stamps, strict=True):
            if _stamp(source) != stamp:
                return [], f"a worker sees another version of {source.name}"
        raws, features = read_sources(sources, study.tally)
        if features:
            return [], "the files hold ready features"
        data = label_and_clean(raws, study, participants, summary)
    except OSError:
        return [], "a worker cannot reach them under the same path"
    except InputError:
        return [], "some people's files cannot be understood without the others'"
    if not isinstance(data[0].modality, Sensors) or any(r.amounts is not None for r in data):
        return [], "they keep only sensors' samples, with labels that hold for a stretch"
    bare = replace(data, recordings=tuple(replace(r, samples=_NO_SAMPLES) for r in data))
    return [recording.samples for recording in data], _Part(bare, study.tally, summary)


def _disagreements(parts: Sequence[_Part]) -> Iterator[str]:
    tallies = [part.tally for part in parts]
    if codes := sorted({code for tally in tallies for code in tally.codes} - _ADDITIVE):
        yield f"what lies behind `{codes[0]}` must be judged on all of them together"
    rates = sorted(rate for part in parts for rate in part.summary.rates)
    usual = {nominal for measured, nominal in rates if measured == rates[(len(rates) - 1) // 2][0]}
    if len(usual | {part.data[0].rate_hz for part in parts}) > 1:
        yield "their rates differ (give --rate)"
    channels = {tuple(replace(c, guessed_unit="") for c in p.data[0].channels) for p in parts}
    if len(channels) > 1 or any(tally.columns != tallies[0].columns for tally in tallies):
        yield "their columns differ"
    units = [[t.guesses.get(name, set()) for name in ("acc_unit", "gyro_unit")] for t in tallies]
    if any(each != units[0] for each in units) or max(map(len, units[0])) > 1:
        yield "their units differ"
    uses = [part.summary.labels for part in parts]
    merged = merge_labels(sum(uses, Counter()), Tally()).items()
    if any(not merge_labels(some, Tally()).items() <= merged for some in uses):
        yield "their labels are spelt in several ways"
    if any(uses) and not all(uses):
        yield "some people have no labels"
    for key in (person_key, spelling_key):
        people = [{*map(key, part.summary.subjects)} for part in parts]
        if len(set[str]().union(*people)) < sum(map(len, people)):
            yield "their paths do not say whose each is (put {subject} in --pattern)"


def _joined(parts: Sequence[_Part], study: Source) -> Dataset:
    # A unit is no longer a guess once anybody's data shows it.
    alike = zip(*(part.data[0].channels for part in parts), strict=True)
    channels = tuple(min(each, key=lambda channel: channel.guessed_unit) for each in alike)
    recordings = [replace(r, channels=channels) for part in parts for r in part.data]
    recordings.sort(key=lambda recording: natural_key(recording.subject))
    subjects = [subject for part in parts for subject in part.summary.subjects]
    origin = Origin(study.name)
    if lost := [exclusion for part in parts for exclusion in part.data.origin.exclusions]:
        totals = sum(each.people for each in lost), sum(each.recordings for each in lost)
        origin = origin.excluding(lost[0].reason, *totals)
    findings = (*similar_subject_findings(subjects), *study.tally.findings())
    data = Dataset(tuple(recordings), findings=findings, columns=study.tally.columns, origin=origin)
    return with_copies_marked(data)
