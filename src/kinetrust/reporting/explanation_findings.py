"""All the findings of a run: the evaluation's, and those about its explanation."""

from collections.abc import Iterator

from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.verification import Verification
from kinetrust.data.findings import Finding, most_severe_first
from kinetrust.runtime.text import listing
from kinetrust.validation.evaluation import Evaluation

CONFOUNDED = "label-confounded"
_NOTABLE_SHARE = 1 / 3
_UNSUPPORTED = Finding(
    "explanation-not-supported",
    "warning",
    "The explanation failed its check. Do not report what the model relies on. The score stands. "
    "To make the check sharper, record more people, or use a model with an exact explanation, "
    "such as linear or forest.",
)


def all_findings(
    result: Evaluation, why: Explanation | None, check: Verification | None
) -> tuple[Finding, ...]:
    failed = [_UNSUPPORTED] if check and check.verdict == "not-supported" else []
    findings = [*result.findings, *(_check_sources(why) if why else ()), *failed]
    # Whatever else is wrong, a confounded label puts the whole result in doubt.
    return most_severe_first(sorted(findings, key=lambda finding: finding.code != CONFOUNDED))


def _check_sources(why: Explanation) -> Iterator[Finding]:
    signal = why.evaluation.windows.signal
    if not signal or not any(channel.axis for channel in signal.channels):
        return
    lone = {channel.source for channel in signal.channels if not channel.axis}
    shares = {name: share for name, share in why.importance().shares.items() if name in lone}
    if sum(shares.values()) >= _NOTABLE_SHARE:
        yield Finding(
            "relies-on-other-channels",
            "warning",
            f"{sum(shares.values()):.0%} of the evidence is not from a motion sensor, but from "
            f"{listing(shares, most=3)}. A temperature, a light or a battery can show the order or "
            "the place of the tasks. If that may be so here, compare a run with --ignore.",
        )
