"""From an inventory to each document about it. Release and publish start here."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime

from jinja2 import FileSystemLoader, StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from cubake.audit.findings import Report
from cubake.audit.words import counted
from cubake.compliance.collect import bill_of
from cubake.compliance.notice import fenced, markdown_text, notice_facts
from cubake.compliance.policy import Destination
from cubake.compliance.review import components_csv, review_facts
from cubake.compliance.sbom import sbom_bytes
from cubake.compliance.verdict import Verdict, judge
from cubake.errors import InputError
from cubake.inventory.model import Inventory
from cubake.pipeline.policy import load_policy
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.image import Waiver
from cubake.terminal import human_size


class Dossier:
    def __init__(self, inventory: Inventory, catalog: Catalog, board: Board | None = None) -> None:
        """`board` adds the obligations that concern it alone."""
        self._catalog = catalog
        self._board = board
        self._policy = load_policy(catalog)
        self.bill = bill_of(inventory, self._policy)

    def sbom(self, timestamp: datetime | None = None) -> bytes:
        return sbom_bytes(self.bill, timestamp=timestamp)

    def notice(self) -> str:
        return self._render("NOTICE.md.j2", notice_facts(self.bill, self._board))

    def verdict(
        self, destination: Destination | None = None, waivers: Sequence[Waiver] = ()
    ) -> Verdict:
        """With no destination, a file that may go only to some is prohibited."""
        return judge(
            self.bill,
            self._policy,
            today=date.today(),
            destination=destination,
            board=self._board,
            waivers=waivers,
        )

    def review(self, verdict: Verdict, audit: Report | None) -> str:
        return self._render("review.html.j2", review_facts(self.bill, verdict, audit))

    def csv(self) -> bytes:
        return components_csv(self.bill)

    def _render(self, template: str, names: Mapping[str, object]) -> str:
        jinja = SandboxedEnvironment(
            loader=FileSystemLoader([root / "templates" for root in self._catalog.roots]),
            autoescape=".html" in template,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        jinja.filters |= {"md": markdown_text, "fenced": fenced, "size": human_size}
        jinja.filters["counted"] = counted
        try:
            return jinja.get_template(template).render(names)
        except TemplateError as error:
            raise InputError(
                f"The template cannot be filled in: {error}.",
                where=f"templates/{template}:{getattr(error, 'lineno', 1)}",
                fix="Correct it, or remove your copy to use the one that ships.",
            ) from None
