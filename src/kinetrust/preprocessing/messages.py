"""The wording of each finding that reading and cleaning count."""

from kinetrust.data.findings import Severity

# For each code: its severity, what is counted, and its message.
MESSAGES: dict[str, tuple[Severity, str, str]] = {
    "gap": (
        "warning",
        "gap",
        "Found {n} in the timestamps of {where}. Recordings are split there; nothing is filled in "
        "or windowed across one. If they are not pauses, check that the device kept recording.",
    ),
    "clock-restart": (
        "warning",
        "restart",
        "Found {n} of the clock in {where}, and took each as a new recording. To be sure of "
        "that, give every trial its own name in a `recording` column.",
    ),
    "packets-lost": (
        "warning",
        "lost packet",
        "A counter skips {n} in {where}, so rows are timed by it. Short holes are interpolated, "
        "and long ones count as gaps. If it does not count samples, leave it out with --ignore.",
    ),
    "counter-skips": (
        "warning",
        "file",
        "A counter goes up by more than 1 a row in {n}: {where}. The rows were taken to follow "
        "each other at --rate. If packets were lost, give the rate of those that are left; if it "
        "is a clock, name it with --time.",
    ),
    "rate-differs": (
        "warning",
        "recording",
        "The clock of {n} shows far fewer samples than --rate asks for: {where}. The clock was "
        "believed, and the rest interpolated. Packets may be lost; if the clock is wrong, give "
        "--time-unit, or leave it out with --ignore.",
    ),
    "time-unit-assumed": (
        "warning",
        "clock",
        "Assumed the unit of {n} that a device's ticks would fit as well: {where}. Give "
        "--time-unit, such as ms or 0.1ms, or the sampling rate with --rate.",
    ),
    "clock-set-back": (
        "warning",
        "step",
        "Found {n} back of the clock in {where}, while the samples ran on. They keep their order, "
        "and later times are moved by as much. Check labels that are given by time.",
    ),
    "clock-wrapped": ("info", "overflow", "Carried the clock on across {n} in {where}."),
    "daylight-saving": (
        "info",
        "change",
        "Found {n} of daylight-saving time in {where}. No sample is lost, and the recording is "
        "split there so that each part keeps its local time.",
    ),
    "bursts-evened": (
        "info",
        "stream",
        "Spaced the samples of {n} evenly, since their times show when bursts arrived: {where}.",
    ),
    "epoch-counts": (
        "info",
        "recording",
        "Read {n} as activity counts, which are never interpolated: {where}. If they are a slow "
        "signal of another kind, say --kind signal.",
    ),
    "epochs-added": ("info", "recording", "Added up the shorter epochs of {n}: {where}."),
    "clipped": (
        "warning",
        "sample",
        "Found {n} stuck at the limit of the sensor's range in {where}. Peaks are cut off; "
        "record with a wider range.",
    ),
    "flat": (
        "warning",
        "second",
        "A sensor does not change at all for {n} in {where}. Check whether it was asleep or dead, "
        "since a model can learn that in place of movement.",
    ),
    "recording-skipped": (
        "warning",
        "recording",
        "Skipped {n} with too few samples, or without a channel that the others have: {where}. "
        "To keep recordings that lack a channel, leave it out with --ignore.",
    ),
    "channel-dropped": (
        "warning",
        "channel",
        "Left out {n} that too many recordings lack, in all or of one class: {where}. To skip "
        "those recordings instead, name every channel to use with --channels.",
    ),
    "damaged-blocks": (
        "warning",
        "damaged block",
        "Left out {n} in {where}; the rest was read. If the device still holds the recording, "
        "download it again.",
    ),
    "file-cut-short": (
        "warning",
        "file",
        "Read what there is of {n} with less data than the header announces: {where}. Check that "
        "the copy is whole.",
    ),
    "length-unit-unknown": (
        "warning",
        "file",
        "Left the coordinates of {n} as they are, since the header gives no known unit: {where}. "
        "Check that all files share one.",
    ),
    "idle-sleep": (
        "info",
        "second",
        "Repeated the last sample through {n} in which the device lay still and slept, as ActiLife "
        "does, in {where}.",
    ),
    "signals-not-read": ("info", "file", "Left other signals unread in {n}: {where}."),
    "raw-counts": (
        "warning",
        "sensor",
        "Left the values of {n} as they are, since they seem to be raw counts: {where}. Give the "
        'data sheet\'s scale, as in --acc-unit "16384 counts/g" and --gyro-unit "131 counts/dps".',
    ),
    "units-contradicted": (
        "warning",
        "recording",
        "Gravity contradicts the unit of {n}: {where}. Check the sensor's range and the clock, and "
        'give the true unit or scale with --acc-unit or --gyro-unit, such as "0.5 g" or deg/s.',
    ),
    "unit-assumed": (
        "warning",
        "sensor",
        "Took {n} without a unit to be in rad/s, though slow rotation in deg/s would look the "
        "same, and there is no gravity to tell: {where}. Give --gyro-unit.",
    ),
    "channel-repeated": (
        "warning",
        "column",
        "Kept {n} apart from another that claims the same sensor and axis: {where}. Choose one "
        "with --ignore, or name them with --channels.",
    ),
    "zero-rows": (
        "info",
        "row",
        "Took {n} of zeros for missing, since the accelerometer feels gravity elsewhere: {where}. "
        "The device slept or had no reading.",
    ),
    "no-gravity": (
        "info",
        "sensor",
        "Found no gravity in {n}: {where}. Posture cannot be seen in it, and its unit is untested.",
    ),
    "quantity-corrected": (
        "info",
        "sensor",
        "Gravity shows that the name of {n} misleads: {where}.",
    ),
    "columns-unnamed": (
        "warning",
        "column",
        "Took {n} without a header for signals of no known kind: {where}. Name them with "
        "--columns, or if they are a skeleton's joints, give --layout.",
    ),
    "rows-apart": (
        "warning",
        "break",
        "Found {n} among the rows of {where}, such as a blank line. With no clock to show what "
        "they mean, each ends a recording. Remove them if the signal goes on.",
    ),
    "rows-smooth": (
        "warning",
        "table",
        "Read {n} as ready features by the columns' names, but the rows are as smooth as samples: "
        "{where}. If they are samples, say --kind signal.",
    ),
    "absurd-values": (
        "warning",
        "reading",
        "Took {n} of over a million times the others for empty, in {where}. Check the device or "
        "the export.",
    ),
    "absurd-frames": (
        "warning",
        "frame",
        "Dropped {n} with key points where no body can be, in {where}.",
    ),
    "low-confidence": (
        "info",
        "key point",
        "Took {n} under --min-confidence for missing, in {where}.",
    ),
    "empty-file": ("warning", "file", "Skipped {n} without data: {where}."),
    "spans-unused": (
        "warning",
        "labelled span",
        "Found {n} in {where} that no recording covers. Check their subjects, files and times.",
    ),
    "spans-missing": (
        "warning",
        "recording",
        "Left out {n} without a span, where others of the same label have one: {where}.",
    ),
    "spans-overlap": (
        "warning",
        "labelled span",
        "Found {n} that another label also claims, in {where}; such samples get neither. Choose a "
        'tier with --label, drop a label with --relabel "name=", or make it the --background.',
    ),
    "spans-untimed": (
        "warning",
        "annotation",
        "Left out {n} without a start and an end of their own: {where}. Align them in ELAN.",
    ),
    "subject-unlabelled": (
        "warning",
        "subject",
        "Left out {n} without any label: {where}. Check that the labels spell them as the "
        "data does.",
    ),
    "rate-assumed": (
        "warning",
        "file",
        "Took {n} without times to have 30 frames a second: {where}. If not, give --rate.",
    ),
    "layout-unknown": (
        "warning",
        "clip",
        "The joints of {n} have no names, and fit no one layout: {where}. Name it with --layout.",
    ),
    "layout-inferred": (
        "info",
        "clip",
        "Judged the layout of {n} from the lengths of the limbs: {where}. --layout overrules it.",
    ),
    "several-people": (
        "warning",
        "clip",
        "Found several bodies in {n}, and read only the main one: {where}. Check that it is yours.",
    ),
    "no-weight": ("info", "subject", "Left out {n} with no weight, and so no BMI: {where}."),
    "nobody-in-frame": (
        "info",
        "frame",
        "Found nobody in {n} of {where}; a long absence is a gap.",
    ),
    "frame-size-guessed": (
        "info",
        "recording",
        "The key points of {n} run from 0 to 1, and the limbs keep their lengths in this frame: "
        "{where}. They were converted to its pixels. If the video is not 16:9, give --frame-size.",
    ),
    "frame-size-unknown": (
        "warning",
        "recording",
        "The key points of {n} run from 0 to 1, and their limbs do not show the video's shape: "
        "{where}. It was taken to be square, which distorts angles. Give --frame-size.",
    ),
    "frame-size-unused": (
        "info",
        "size",
        "--frame-size {where} changed nothing, since no key points run from 0 to 1.",
    ),
    "points-filled": ("info", "key point", "Filled in {n} in holes of up to 0.5 s, in {where}."),
    "points-hidden": (
        "info",
        "key point",
        "Left {n} missing in longer holes, in {where}. Features use the frames that show a joint.",
    ),
    "file-not-read": ("info", "file", "Did not read {n} that the options do not cover: {where}."),
    "file-excluded": ("info", "file", "Left out {n} that --exclude names: {where}."),
    "name-ambiguous": (
        "info",
        "name",
        "Read {n} that fit the pattern in several ways as the numbers or the other names show: "
        "{where}. If that is wrong, limit a field, as in {{subject:[^_]+}}.",
    ),
    "relabelled": ("info", "label", "Changed {n}: {where}."),
    "all-background": (
        "info",
        "recording",
        "Gave the background's label to the whole of {n} without any other: {where}. If one was "
        "never annotated, leave it out with --exclude.",
    ),
    "column-ignored": (
        "info",
        "column",
        "Did not use {n}: {where}. To use one that holds numbers, name it with --channels.",
    ),
    "date-order": (
        "info",
        "file",
        "Day and month could be swapped in {n}: {where}. That changes no score, but a timeline "
        "then has no dates. Give --date-order dmy or mdy.",
    ),
    "rows-reordered": ("info", "row", "Put {n} back in the order of time in {where}."),
    "rows-repeated": ("info", "row", "Merged {n} that repeated another exactly in {where}."),
    "tables-unread": (
        "warning",
        "table",
        "Did not read {n} of numbers with another header: {where}. To use one, save it alone.",
    ),
    "rows-dropped": ("info", "row", "Dropped {n} without a time or a label to go by in {where}."),
    "shared-timestamps": (
        "info",
        "sample",
        "Kept {n} that share a timestamp in {where}, and spread them evenly up to the next one.",
    ),
    "missing-values": (
        "info",
        "reading",
        "Passed over {n} with an empty value in {where}. Short holes are interpolated, and long "
        "ones count as gaps.",
    ),
    "sensors-apart": (
        "info",
        "second",
        "Dropped {n} in which only some of the sensors were recording, in {where}.",
    ),
    "units-converted": (
        "info",
        "recording",
        "Converted the units of {n}, as the header or the size of the values showed: {where}.",
    ),
    "units-unknown": (
        "info",
        "sensor",
        "Left the values of {n} as they are, since neither a header nor gravity shows their unit: "
        "{where}. If you know it, give --acc-unit.",
    ),
    "resampled": ("info", "recording", "Resampled {n} to one even rate: {where}."),
    "spellings-merged": ("info", "spelling", "Merged {n} into the commonest one: {where}."),
    "unlabelled": ("info", "second", "Found {n} without a label in {where}; no window uses them."),
    "empty-cells": (
        "info",
        "empty cell",
        "Found {n} in {where}. They are filled inside each fold from its training people, unless "
        "the model takes them as they are.",
    ),
}
