"""Reads what a report's page shows."""

import csv


def traces(page, figure):
    return page.evaluate(f"document.querySelector('#{figure} .plot').data")


def saved(page, figure, kind):
    with page.expect_download() as download:
        page.click(f"#{figure} [data-save={kind}]")
    return download.value.path().read_text(encoding="utf-8-sig")


def table(page, figure):
    return list(csv.reader(saved(page, figure, "csv").splitlines()))
