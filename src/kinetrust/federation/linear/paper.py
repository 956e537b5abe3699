"""A draft for a paper, of what the counts that came with the model can tell."""

from collections.abc import Sequence
from itertools import chain

from kinetrust.data.findings import Finding
from kinetrust.federation.linear.scores import Validation
from kinetrust.reporting.paper.draft import Draft, assemble, finding_passages
from kinetrust.reporting.paper.modelling import software
from kinetrust.reporting.paper.outline import Methods, Passages, Results, Table, paragraph
from kinetrust.runtime.text import count, listing
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.task import Task


def draft_paper(validation: Validation, findings: Sequence[Finding]) -> Draft:
    outcome = validation.model.schema.outcome or "the label"
    passages = chain(_methods(validation), _results(validation))
    return assemble(chain(passages, finding_passages(findings, outcome)))


def _methods(validation: Validation) -> Passages:
    model, task = validation.model, validation.task
    yield (
        Methods.DATA,
        f"The data of {count(model.n_people, 'person', 'people')} stayed at the sites, which "
        "prepared it themselves and sent only sums and counts. No check across sites was made "
        "for copies, for the same person, or for confounders.",
    )
    if isinstance(task, Regression):
        outcome = f"{task.amount}, a continuous amount" + f" in {task.unit}" * bool(task.unit)
    else:
        classes = listing((f"“{name}”" for name in model.classes), most=30)
        outcome = f"one of {len(model.classes)} classes: {classes}"
    yield Methods.OUTCOME, f"The outcome was {outcome}. It was scored for each {model.terms.level}."
    yield Methods.PREDICTORS, f"Every site computed the same {model.schema}."
    yield Methods.MODEL, f"The model was {model.in_words}."
    yield (
        Methods.VALIDATION,
        "Performance on new people, the primary analysis, was estimated by cross-validation at "
        "each site with whole people held out: their sums were taken from the total, and the "
        "model was solved anew.",
    )
    yield Methods.SITES, "Each site also tested the model that only the other sites’ sums gave."
    yield (
        Methods.MEASURES,
        # A task's own wording names measures that counts do not give.
        f"{Task.in_methods(task, model.terms.level)} Intervals are 95% intervals over people, "
        "computed from the number of people in each narrow band of the score.",
    )
    yield Methods.SOFTWARE, software(model.terms.seed)


def _results(validation: Validation) -> Passages:
    metric, (person, site) = validation.task.metric, validation.scores.values()
    yield (
        Results.PERFORMANCE,
        f"The model learnt from {count(validation.model.n_rows, 'window')}, and "
        f"{count(validation.n_people, 'person was', 'people were')} tested.",
    )
    interval = f" (95% interval {metric.interval(person.headline)})"
    yield (
        Results.PERFORMANCE,
        paragraph(
            Task.in_results(validation.task, person, validation.baseline, interval),
            "The model was not reliably better than that." * (not validation.beats_baseline),
        ),
    )
    rows = [
        [each.title, *(each.with_interval(scores.overall[key]) for scores in (person, site))]
        for key, each in validation.metrics.items()
    ]
    caption = "Performance, with 95% intervals where counts of people give one."
    yield Results.PERFORMANCE, Table(caption, ["Measure", "New person", "New site"], rows)
    yield (
        Results.SITES,
        f"At a site that the model had not learnt from, {metric.title.lower()} was "
        f"{metric.with_interval(site.headline)}. That interval does not cover how sites differ.",
    )
    if rows := [
        [name, f"{n_people:,}", *map(metric.with_interval, scores.values())]
        for name, (n_people, scores) in validation.by_site.items()
    ]:
        caption = f"{metric.title} at each site with enough people, with 95% intervals."
        yield Results.SITES, Table(caption, ["Site", "People", "New person", "New site"], rows)
