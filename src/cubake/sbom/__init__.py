"""Works out the bill of materials of an inventory, writes it, and compares two."""

from cubake.sbom.bill import Bill, ComponentFile, SbomComponent, input_purl, is_package, package_of
from cubake.sbom.collect import bill_of
from cubake.sbom.collect.attribution import sonames_used
from cubake.sbom.collect.nvidia import is_grafted, unversioned_path
from cubake.sbom.collect.sightings import library_name
from cubake.sbom.diff import Change, Comparison, ComponentFacts
from cubake.sbom.formats.cyclonedx import sbom_bytes
from cubake.sbom.formats.facts import Party, header_of, ntia_gaps, web_address
from cubake.sbom.licenses.debian_copyright import without_source_field
from cubake.sbom.licenses.names import (
    expression_tree,
    is_bound_by,
    is_spdx,
    is_unnamed,
    same_text_as,
    to_spdx,
)
from cubake.sbom.licenses.passages import exception_text, passage_of
from cubake.sbom.licenses.texts import read_text, readings_kept_in, text_hash
from cubake.sbom.reading.loading import (
    document_bytes,
    is_document,
    is_xml,
    load_document,
    validated,
)
from cubake.sbom.reading.stated import StatedComponent, StatedSbom, read_sbom
