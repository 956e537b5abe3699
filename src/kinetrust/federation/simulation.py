"""A simulated federation, scored on new people beside pooled training and each client alone."""

import shlex
from collections.abc import Mapping
from dataclasses import replace

from kinetrust.attribution.explain import explain
from kinetrust.attribution.verify import verify
from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import most_severe_first
from kinetrust.federation import record
from kinetrust.federation.linear.simulation import simulate_pooling
from kinetrust.federation.options import AMOUNTS_IN_ROUNDS, Training
from kinetrust.federation.site import read_windows
from kinetrust.federation.statements import Conditions, statements
from kinetrust.reporting.appendix import Appendix
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing
from kinetrust.tasks.regression import Regression
from kinetrust.workflow.inspection import load_study
from kinetrust.workflow.repeating import settings_toml
from kinetrust.workflow.run import Run
from kinetrust.workflow.settings import Settings


def simulate_federation(settings: Settings, training: Training, sites: str | None) -> Run:
    """`sites` is a number of sites to deal people into, or the attribute that names them."""
    training.check()
    data, analysis = load_study(settings), settings.analysis
    (windows, task), homes = read_windows(data, settings), _sites(data, sites)
    if training.averages:
        if isinstance(task, Regression):
            raise InputError(AMOUNTS_IN_ROUNDS)
        from kinetrust.federation.fedavg.simulation import simulate_rounds

        training = replace(training, rounds=training.n_rounds)
        simulated = simulate_rounds(windows, analysis, training, homes)
    else:
        simulated = simulate_pooling(windows, task, analysis, training, homes)
    model, conditions = simulated.model, Conditions.of_simulation(simulated.ledger)
    appendix = Appendix(
        "The federation, simulated",
        simulated.tables,
        label="Federation",
        lead=simulated.lead,
        statements=statements(model.schema, model.guarantee, conditions),
        summary={"federation": simulated.summary},
    )
    findings = [*simulated.result.findings, *record.refusal_findings(simulated.ledger)]
    result = replace(simulated.result, findings=most_severe_first(findings))
    why = None if analysis.explain is False else explain(result)
    study = f"# Repeat with: {_command(training, sites)}\n{settings_toml(settings)}"
    return Run(result, why, verify(why) if why else None, appendix=appendix, settings=study)


def _sites(data: Dataset, sites: str | None) -> int | Mapping[str, str] | None:
    if sites is None or sites.isdecimal():
        return None if sites is None else int(sites)
    homes = {person: row[sites] for person, row in data.attributes.items() if row.get(sites)}
    if not homes:
        columns = listing(dict.fromkeys(name for row in data.attributes.values() for name in row))
        raise InputError(
            f"--sites takes a number, or a column of a manifest or of --participants. None is "
            f"named `{sites}`{f'; there are {columns}' if columns else ''}."
        )
    if unplaced := [person for person in data.audit.people if person not in homes]:
        raise InputError(
            f"`{sites}` must give one site for each person, and has none or several for "
            f"{listing(unplaced)}."
        )
    return homes


def _command(training: Training, sites: str | None) -> str:
    words = ["kinetrust", "federate", "simulate", "settings.toml"]
    options = vars(training) if training.averages else {"seed": training.seed}
    for name, given in (options | {"sites": sites}).items():
        if given is not None and given is not False:
            words += [f"--{name.replace('_', '-')}", *([] if given is True else [str(given)])]
    return " ".join(shlex.join(words).splitlines())
