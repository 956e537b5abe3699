"""The path from a user's files to a data set: find them, read them, label them, clean them."""

from collections.abc import Sequence
from dataclasses import replace

from kinetrust.data.dataset import Dataset
from kinetrust.data.spelling import person_key
from kinetrust.data.windows import Origin
from kinetrust.preprocessing.cleaning import PartSummary, clean
from kinetrust.preprocessing.raw import RawRecording
from kinetrust.readers.discovery import find_sources
from kinetrust.readers.excluding import refuse_exclude
from kinetrust.readers.labels.participants import Participants
from kinetrust.readers.labels.relabelling import relabel_dataset, relabel_recordings
from kinetrust.readers.labels.spans import apply_spans
from kinetrust.readers.manifest import is_manifest, read_manifest
from kinetrust.readers.many_files import read_recordings, read_sources
from kinetrust.readers.registry import find_reader, read_source
from kinetrust.readers.source import Source
from kinetrust.readers.tables.feature_files import JOINED, join_feature_tables
from kinetrust.readers.tables.feature_table import read_feature_table
from kinetrust.readers.tables.roles import check_options_used
from kinetrust.readers.tables.table import Table
from kinetrust.runtime.errors import InputError


def read_study(study: Source, participants: Participants | None) -> Dataset:
    sources = find_sources(study)
    whole = sources[0]
    if whole.is_study:
        return as_dataset([*read_source(whole, find_reader(whole))], whole, participants)
    raws, features = read_sources(sources, study.tally)
    if not features:
        return label_and_clean(raws, study, participants)
    table, files = join_feature_tables(features, study.name)
    joined = {role: role for role in JOINED if role in table.frame}
    data = read_feature_table(table, study.with_options(**joined))
    setups = {
        (subject, name): replace(setup, fields=files.get(name, study).fields)
        for (subject, name), setup in data.table_setups.items()
    }
    return relabel_dataset(replace(data, table_setups=setups), study)


def as_dataset(
    contents: Sequence[RawRecording | Table], study: Source, participants: Participants | None
) -> Dataset:
    """Go on from what a study's one file or frame holds."""
    table = contents[0] if contents else None
    if not (isinstance(table, Table) and is_manifest(table, study)):
        refuse_exclude(study)
    if not isinstance(table, Table):
        raws = [raw for raw in contents if isinstance(raw, RawRecording)]
        return label_and_clean(raws, study, participants)
    if not is_manifest(table, study):
        return relabel_dataset(read_feature_table(table, study), study)
    manifest = read_manifest(table, study)
    raws = manifest.labelled(read_recordings(manifest.sources, study.tally))
    attributes = manifest.attributes()
    return replace(label_and_clean(raws, study, participants), attributes=attributes)


def label_and_clean(
    raws: list[RawRecording],
    study: Source,
    participants: Participants | None,
    summary: PartSummary | None = None,
) -> Dataset:
    options, tally, title = study.options, study.tally, study.name
    if not raws:
        raise InputError(f"{title} has no row with both a time and a value.")
    channels = [c.name for raw in raws for stream in raw.streams for c in stream.channels]
    check_options_used(options, [*tally.columns, *dict.fromkeys(channels)], title)
    people = {person_key(raw.subject) for raw in raws}
    if study.spans:
        raws = apply_spans(raws, study.spans, options, tally)
    raws = relabel_recordings(raws, study)
    if participants:
        raws = participants.announce_labels(raws, title)
    data = clean(raws, options, tally, Origin(title), study.target, summary)
    origin = data.origin.excluding(
        "too few samples, or a channel or the times of a label missing",
        len(people - {person_key(recording.subject) for recording in data}),
        round(tally.total("recording-skipped") + tally.total("spans-missing")),
    )
    return replace(data, origin=origin)
