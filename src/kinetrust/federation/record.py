"""What a federation's reports say: the size of what each client sent, and what went wrong."""

from collections import Counter
from collections.abc import Mapping
from statistics import median

import polars as pl

from kinetrust.data.findings import Finding
from kinetrust.federation.linear.terms import CALIBRATE, CENSUS, PENALTY, TEST
from kinetrust.federation.messages import DESCRIBE, HEADCOUNT, MASKING, MOMENTS, SUMS, TRAIN
from kinetrust.federation.model_files import AnyModel
from kinetrust.federation.options import Training
from kinetrust.federation.requests import Ledger
from kinetrust.reporting.appendix import AppendixTable
from kinetrust.reporting.packing import Json
from kinetrust.runtime.text import count, listing

_SHORT = 8
KINDS = {
    DESCRIBE: "description",
    MASKING: "keys and shares",
    SUMS: "scaling",
    TRAIN: "updates",
    HEADCOUNT: "counts of rows and people",
    CENSUS: "means and spreads",
    MOMENTS: "second moments",
    PENALTY: "errors by penalty",
    TEST: "counts of tests",
    CALIBRATE: "counts of calibration",
}


def clients_table(ledger: Ledger, extra: Mapping[str, Mapping[str, float]]) -> AppendixTable:
    """`extra` holds more columns, each by client."""
    sent: Counter[tuple[str, str]] = Counter()
    used: Counter[str] = Counter()
    for step in ledger.exchanges:
        sent.update({(name, step.kind): size for name, size in step.sent.items()})
        used.update(name for name in step.sent if step.kind == TRAIN and name not in step.refused)
    kinds = [kind for kind in KINDS if any(step.kind == kind for step in ledger.exchanges)]
    rows = [
        {
            "client": name,
            "rows": ledger.rows.get(name) or None,
            **{title: values.get(name) for title, values in extra.items()},
            **({"rounds": used[name]} if used else {}),
            **{f"{KINDS[kind]} (kB)": sent[name, kind] / 1e3 for kind in kinds},
        }
        for name in (*ledger.rows, *ledger.left_out)
    ]
    caption = "The size of all that it sent" + ", and the rounds that used it" * bool(used) + "."
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return AppendixTable("clients", "Client by client", caption, frame, folded=len(rows) > _SHORT)


def rounds_table(ledger: Ledger) -> AppendixTable:
    rows = [
        {
            "step": step.step,
            "clients": len(step.sent.keys() - step.refused.keys()),
            "from clients (kB)": sum(step.sent.values()) / 1e3,
            "to clients (kB)": step.bytes_to_clients / 1e3,
            "time (s)": step.seconds,
        }
        for step in ledger.exchanges
        if step.kind in KINDS.keys() - {DESCRIBE, MASKING}
    ]
    caption = "The time runs from sending to the last checked reply. Sizes leave out headers."
    return AppendixTable(
        "rounds", "Step by step", caption, pl.DataFrame(rows), folded=len(rows) > _SHORT
    )


def contributors(ledger: Ledger) -> set[str]:
    """Give the sites whose data is in the model: in its moments, or in any of its rounds."""
    moments = [step for step in ledger.exchanges if step.kind == MOMENTS]
    steps = moments[-1:] or [step for step in ledger.exchanges if step.kind == TRAIN]
    return {site for step in steps for site in step.sent if site not in step.refused}


def refusal_findings(ledger: Ledger) -> list[Finding]:
    reasons: dict[str, list[str]] = {}
    for name, why in ledger.left_out.items():
        reasons.setdefault(why, []).append(name)
    messages = [
        f"{count(len(names), 'client')} took no part ({listing(names)}), each because {why}."
        for why, names in reasons.items()
    ]
    missed = Counter(
        refusal
        for step in ledger.exchanges
        if step.kind != DESCRIBE
        for refusal in step.refused.items()
    )
    messages += [
        f"{name} was left out of {count(n, 'step')}, because {why}."
        for (name, why), n in missed.items()
        if name in ledger.rows
    ]
    return [Finding("client-refused", "warning", message) for message in messages]


def summarise_federation(model: AnyModel, training: Training, ledger: Ledger) -> Json:
    rounds = [step.seconds for step in ledger.exchanges if step.kind == TRAIN]
    summary = {
        "algorithm": "fedavg" if rounds else "sums",
        "training": vars(training) if rounds else {"seed": training.seed},
        "clients": list(ledger.rows),
        "left_out": ledger.left_out,
        "guarantee": model.guarantee and model.guarantee.to_json(),
        "bytes_from_clients": sum(sum(step.sent.values()) for step in ledger.exchanges),
        "bytes_to_clients": sum(step.bytes_to_clients for step in ledger.exchanges),
    }
    return summary | ({"seconds_per_round": median(rounds)} if rounds else {})
