"""What a model's file may carry: no cell of the data, and under a guarantee the set-up alone.

A private contract is built anew from what is named here, so that nothing exact slips through.
"""

import re
from dataclasses import replace

from kinetrust.data.findings import Finding
from kinetrust.data.modality import Cut
from kinetrust.deployment.contract import Contract
from kinetrust.deployment.heads.classes import Classes
from kinetrust.models.privacy import Guarantee

# These stand in for the median and the longest clip or turn, each of which is one person's.
_TYPICAL_S, _LONGEST_S = 4, 30
_SET_UP = ("simulated", "columns", "file_format")
# These quote only classes and scores. Others may quote a cell, such as "Ann's iPhone".
_IMPERSONAL = ("identity-shortcut", "inflated-by-mixing", "no-better-than-baseline")
_CAUSES = {"label-confounded": "The recording set-up predicts the label. "}


def shareable_message(finding: Finding) -> str:
    if finding.code in _IMPERSONAL:
        return finding.message
    return f"{_CAUSES.get(finding.code, '')}The report of the model's run has the details."


def shareable_description(description: str) -> str:
    """An estimator's `repr` may show a path, or `Federated`'s site of each subject."""
    return re.sub(r"'[^' ]*[/\\][^']*'|(?<=sites=)\{[^}]*\}", "...", description)


def private_contract(contract: Contract, guarantee: Guarantee) -> Contract:
    """Leave out the scores, findings, counts and lengths."""
    trained_on = contract.about.get("trained_on", {})
    about = {
        "model": contract.about["model"],
        "trained_on": {key: trained_on[key] for key in trained_on if key in _SET_UP},
        "privacy": guarantee.to_json(),
    }
    window = longest = contract.window_samples
    hop, head = contract.hop_samples, contract.head
    if contract.cutting in (Cut.CLIPS, Cut.TURNS):
        window, hop, longest = (
            max(1, round(seconds * contract.rate_hz))
            for seconds in (_TYPICAL_S, _TYPICAL_S / 2, _LONGEST_S)
        )
    return Contract(
        head=replace(head, smoothing=None) if isinstance(head, Classes) else head,
        channels=contract.channels,
        scales=contract.scales,
        modality=contract.modality,
        cutting=contract.cutting,
        about=about,
        rate_hz=contract.rate_hz,
        window_samples=window,
        hop_samples=hop,
        longest_samples=longest,
        covariates=contract.covariates,
        frame_size=contract.frame_size,
    )
