"""The folder that the coordinator, and each site, writes at the end."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kinetrust._version import __version__
from kinetrust.data.findings import Finding, most_severe_first
from kinetrust.federation.linear import report as scored
from kinetrust.federation.linear.model import LinearModel
from kinetrust.federation.linear.paper import draft_paper
from kinetrust.federation.linear.scores import Validation
from kinetrust.federation.model_files import AnyModel
from kinetrust.reporting.appendix import Appendix
from kinetrust.reporting.data_summary import summarise_findings
from kinetrust.reporting.safe_csv import safe_csv
from kinetrust.reporting.statement import statement
from kinetrust.reporting.summary import FORMAT
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import replace_whole
from kinetrust.workflow.folder import REPORT, SUMMARY, check_folder


def check_new(out: Path) -> None:
    """Refuse now what would fail at the end. A federation is too costly to replace."""
    if out.is_dir() and any(out.iterdir()):
        raise InputError(f"{out} is not empty. Choose a new folder for --out.")
    check_folder(out)


def write_report(
    out: Path,
    title: str,
    headline: str,
    appendix: Appendix,
    model: AnyModel,
    findings: Sequence[Finding],
) -> str:
    """Give the `headline`, and the score if there is one."""
    summary = {"format": FORMAT, "kinetrust": __version__, **appendix.summary}
    files = {f"{table.name}.csv": safe_csv(table.frame) for table in appendix.tables}
    if isinstance(model, LinearModel) and model.counts:
        validation = Validation(model)
        findings = most_severe_first([*scored.score_findings(validation), *findings])
        summary |= scored.summarise_validation(validation)
        summary["findings"] = summarise_findings(findings)
        draft = draft_paper(validation, findings)
        appendix = replace(appendix, lead=f"{headline} {appendix.lead}")
        files[REPORT] = scored.report_page(validation, title, appendix, summary, draft)
        files["paper.txt"] = draft.text
        headline = f"{headline} {scored.in_words(validation)}"
    else:
        headline += " Its tests broke off, so it has no score and no calibration." * isinstance(
            model, LinearModel
        )
        summary["findings"] = summarise_findings(findings)
        files[REPORT] = statement(title, headline, appendix)
    files[SUMMARY] = json.dumps(summary, indent=1, allow_nan=False) + "\n"
    for name, text in files.items():
        replace_whole(out / name, text)
    return headline
