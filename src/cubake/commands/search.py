"""Runs the steps of `review` for many releases or SBOMs, and lists those that hold something."""

from collections.abc import Sequence
from pathlib import Path

from cubake.command_results import ProductMatch, SearchResult
from cubake.errors import CubakeError, InputError, closest
from cubake.judgement.holdings import Holding, holding_of, scan_products
from cubake.judgement.records.vex.reading import read_vex
from cubake.judgement.target import ReviewOptions
from cubake.review import (
    VulnerabilityScan,
    advisory_line,
    group_findings,
    require_scanner_name,
    require_valid_range,
)
from cubake.targets.products import ShippedProduct, find_products, read_product
from cubake.terminal import out, warn
from cubake.text import counted, listed, printable
from cubake.workspace import Workspace

_FILES_SHOWN = 10


def search_products(
    paths: Sequence[Path],
    patterns: Sequence[str],
    advisories: Sequence[str],
    options: ReviewOptions,
    workspace: Workspace,
) -> SearchResult:
    """A product that cannot be read keeps no other from being listed."""
    advisories = advisories or ["*"] * options.asks_for_scan
    _require_question(patterns, advisories, options)
    vex = list(map(read_vex, options.vex))
    products, unread = _read_products(find_products(paths), workspace)
    scan = scan_products(products, options, workspace) if advisories and products else None
    holdings = [holding_of(one, patterns, advisories, scan, vex, workspace) for one in products]
    for holding in holdings:
        _print_holding(holding)
    affected = sum(holding.is_affected for holding in holdings)
    asked = printable(listed([*patterns, *advisories]).replace(" and ", " or "))
    asked = "a known vulnerability" if asked == "*" else asked
    out.print(f"Found {asked} in {affected} of {counted(len(products), 'product')}.", style="bold")
    if scan:
        _print_scan(scan, products, any(holding.findings for holding in holdings))
    if not affected:
        _name_near_misses(patterns, products)
    result = SearchResult(tuple(map(_match, holdings)), scan.problem if scan else "")
    if unread:
        raise InputError(
            printable(
                f"The answer is incomplete: {listed(map(str, unread), 5)} could not be read."
            ),
            fix="See the warnings above.",
            result=result,
        )
    return result


def _match(holding: Holding) -> ProductMatch:
    product = holding.product
    return ProductMatch(
        product.path,
        product.name,
        product.version,
        holding.is_affected,
        tuple(component.title for component in holding.components),
        holding.files,
        tuple(dict.fromkeys(finding.id for finding in holding.findings if not finding.decided)),
    )


def _require_question(
    patterns: Sequence[str], advisories: Sequence[str], options: ReviewOptions
) -> None:
    if options.board or options.to or options.policy or options.baseline or options.sign_off:
        raise InputError(
            "--board, --to, --policy, --baseline and --sign-off are for the review of one target.",
            fix="Leave them out; or name one target, and no --component or --advisory.",
        )
    if not (patterns or advisories) or not all(map(str.strip, (*patterns, *advisories))):
        raise InputError(
            "A search of several targets needs something to search for.",
            fix="Add --component NAME, --advisory ID or --vulnerabilities; or name one target.",
        )
    require_scanner_name(options.scanner)
    for pattern in patterns:
        require_valid_range(pattern, "--component")


def _read_products(
    paths: Sequence[Path], workspace: Workspace
) -> tuple[list[ShippedProduct], list[Path]]:
    products, unread = [], []
    for path in paths:
        try:
            products.append(read_product(path, workspace))
        except CubakeError as error:
            warn(printable(f"{error.where or path}: {error.what} {error.fix}"))
            unread.append(path)
    return products, unread


def _print_holding(holding: Holding) -> None:
    lines = [
        component.title + ("" if component.has_own_version else ", version unknown")
        for component in holding.components
    ]
    lines += [f"the file {path}" for path in holding.files[:_FILES_SHOWN]]
    if more := holding.files[_FILES_SHOWN:]:
        lines.append(f"and {counted(len(more), 'more file')}")
    lines += map(advisory_line, group_findings(holding.findings))
    if lines:
        product = holding.product
        out.print(printable(f"{product.name} {product.version}".strip() + f" ({product.path})"))
        out.print(*(f"    {printable(line)}" for line in lines), "", sep="\n")


def _print_scan(
    scan: VulnerabilityScan, products: Sequence[ShippedProduct], is_known: bool
) -> None:
    if not scan.searched:
        out.print(
            printable(f"The scan was not run, so only recorded findings are shown. {scan.problem}")
        )
        return
    purls = {component.purl for product in products for component in product.components}
    searched = {component.purl for component in scan.searched}
    line = f"{scan.source}; searched for {len(searched)} of {counted(len(purls), 'component')}."
    out.print(
        printable(line + (f" The scan is incomplete: {scan.problem}" if scan.problem else ""))
    )
    if not is_known:
        out.print("The database may not know the vulnerability yet. Search by --component too.")


def _name_near_misses(patterns: Sequence[str], products: Sequence[ShippedProduct]) -> None:
    names = {printable(component.name) for product in products for component in product.components}
    for pattern in patterns:
        meant = closest(pattern, names)
        if meant and not set(pattern) & set("<>=@"):
            warn(printable(f"Nothing is called '{pattern}'. Did you mean '{meant}'?"))
