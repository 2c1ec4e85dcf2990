"""Defines the commands `sbom`, `diff`, `review`, `sign-off`, `conclude`, `vex` and `sources`."""

from pathlib import Path
from typing import Annotated

import typer

from cubake.cli.arguments import AsJson, names_of, or_only_image, workspace
from cubake.cli.endings import Unfavourable

_GIVE_A_TARGET = "Give a TARGET, such as a wheel, a folder or a Docker image."
ToOption = Annotated[
    str | None,
    typer.Option(
        metavar="DESTINATION",
        help="Where TARGET will go: hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REPO. "
        "Without it, TARGET must be allowed everywhere.",
    ),
]
PolicyOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The company's policy. By default, `review.policy` of cubake.yaml."
    ),
]
ScanOption = Annotated[
    bool, typer.Option("--vulnerabilities", help="Look for known vulnerabilities.")
]
ScannerOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="osv-scanner, trivy or grype. By default, the first one installed."
    ),
]
DatabaseOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Use this local database for the scan, and download none."),
]
VexOption = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE", help="Apply this CycloneDX VEX or OpenVEX file before the project's own."
    ),
]
SignOffOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The sign-off. By default, reviews/NAME/sign-off.yaml."),
]
Target = Annotated[
    str, typer.Argument(metavar="TARGET", help="A release, an SBOM, or whatever `audit` takes.")
]
Decider = Annotated[str, typer.Option(metavar="NAME", help="Who decides.")]
Reason = Annotated[str, typer.Option(metavar="WHY", help="The reason, for the record.")]
BoardName = Annotated[
    str | None,
    typer.Option(
        "--board",
        metavar="NAME",
        help="The board that TARGET is for. By default, the one that it was built for.",
        autocompletion=names_of("board"),
    ),
]


def sbom(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="TARGET", help="Whatever `audit` takes. By default, the project's only image."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            file_okay=False,
            help="The folder to write to. By default, sboms/IMAGE for an image's name, and "
            "otherwise the current folder.",
        ),
    ] = None,
    board: BoardName = None,
    format: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="Beside cyclonedx, also write spdx (SPDX 2.3) or bsi (BSI TR-03183-2).",
        ),
    ] = None,
    sha512: Annotated[
        bool,
        typer.Option("--sha512", help="Add each binary's SHA-512, which takes longer."),
    ] = False,
    as_json: AsJson = False,
) -> object:
    """Write the software bill of materials and the licence notice.

    $ cubake sbom my-app --format spdx
    """
    from cubake import api, terminal

    return api.sbom(
        or_only_image(target, first_advice=_GIVE_A_TARGET),
        output=output,
        board=board,
        format=format or (),
        sha512=sha512,
        progress=terminal.show,
    )


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="An SBOM, or whatever `audit` takes.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="What to compare with OLD.")],
    as_json: AsJson = False,
) -> object:
    """Compare the components, licences and sizes of two images or SBOMs.

    $ cubake diff old.cdx.json my-app
    """
    from cubake.commands.sbom import print_diff

    return print_diff(old, new, workspace())


def review(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TARGET...",
            help="A release, an SBOM, or whatever `audit` takes. By default, the project's only "
            "image. A search takes many releases, SBOMs or folders of them.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            file_okay=False,
            help="The folder to write to. By default, the current one.",
        ),
    ] = None,
    board: BoardName = None,
    to: ToOption = None,
    policy: PolicyOption = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="OLD", help="Show only what changed since this release or SBOM."),
    ] = None,
    vulnerabilities: ScanOption = False,
    scanner: ScannerOption = None,
    database: DatabaseOption = None,
    vex: VexOption = None,
    sign_off: SignOffOption = None,
    component: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Search for this component. NAME<2 gives a range."),
    ] = None,
    advisory: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Search for this vulnerability.")
    ] = None,
    as_json: AsJson = False,
) -> object:
    """Tell whether the licences let you pass an image on.

    With `--component` or `--advisory`, it searches what you have shipped instead.

    $ cubake review my-app --vulnerabilities
    """
    from cubake import api, terminal

    if component or advisory or len(targets or ()) > 1:
        from cubake.commands.search import search_products
        from cubake.judgement.target import ReviewOptions

        if output:
            raise api.InputError("A search writes no files.", fix="Leave out -o.")
        if not targets:
            raise api.InputError("A search needs a TARGET.", fix="Name a folder of releases.")
        scan = (vulnerabilities, scanner, database, vex or ())
        options = ReviewOptions(board, to, policy, baseline, *scan, sign_off)
        paths = list(map(Path, targets))
        found = search_products(paths, component or (), advisory or (), options, workspace())
        if any(product.affected for product in found.products):
            raise Unfavourable(found)
        if found.scan_problem:
            raise Unfavourable(found, api.MachineError.exit_code)
        return found
    result = api.review(
        or_only_image(targets[0] if targets else None, first_advice=_GIVE_A_TARGET),
        output=output,
        board=board,
        to=to,
        policy=policy,
        baseline=baseline,
        vulnerabilities=vulnerabilities,
        scanner=scanner,
        database=database,
        vex=vex or (),
        sign_off=sign_off,
        progress=terminal.show,
    )
    if not result.passed:
        only_the_scan = result.scan_problem and len(result.obstacles) == 1
        kind = api.MachineError if only_the_scan else api.FailedError
        raise Unfavourable(result, kind.exit_code)
    return result


def sign_off(
    target: Target,
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="Accept this decision, licence or component. * is a wildcard."
        ),
    ] = None,
    reject: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Reject this decision, licence or component."),
    ] = None,
    by: Decider = "",
    reason: Reason = "",
    approve: Annotated[
        bool,
        typer.Option(
            "--approve", help="Approve TARGET, if no decision or known vulnerability is open."
        ),
    ] = False,
    key: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Approve, and sign with this cosign private key."),
    ] = None,
    sign_off: SignOffOption = None,
    policy: PolicyOption = None,
    to: ToOption = None,
    vulnerabilities: ScanOption = False,
    scanner: ScannerOption = None,
    database: DatabaseOption = None,
    vex: VexOption = None,
) -> None:
    """Record the decisions that a review asks for, and approve the image.

    $ cubake sign-off my-app --accept "LGPL*" --by Legal --reason "Linked"
    """
    from cubake.commands import review as steps
    from cubake.judgement.decisions import SignOffRequest
    from cubake.judgement.target import ReviewOptions

    options = ReviewOptions(
        to=to,
        policy=policy,
        vulnerabilities=vulnerabilities,
        scanner=scanner,
        database=database,
        vex=vex or (),
        sign_off=sign_off,
    )
    request = SignOffRequest(accept or (), reject or (), by, reason, approve, key)
    steps.sign_off(target, options, request, workspace())


def conclude(
    target: Target,
    text: Annotated[
        str,
        typer.Argument(
            metavar="COMPONENT",
            help="A component's name, or the hash that `review` gives for its text.",
        ),
    ],
    expression: Annotated[
        str,
        typer.Option(
            "--license", metavar="SPDX", help="The licence, such as MIT or LicenseRef-NAME."
        ),
    ],
    by: Decider,
    reason: Reason,
) -> None:
    """Record which licence an unrecognised text is, for all your images.

    $ cubake conclude my-app libfoo --license MIT --by Legal --reason "Reworded"
    """
    from cubake.commands.review import conclude_license

    conclude_license(target, text, expression, by, reason, workspace())


def vex(
    target: Target,
    vulnerability: Annotated[
        str, typer.Argument(metavar="ID", help="The vulnerability, such as CVE-2024-3094.")
    ],
    by: Decider,
    reason: Reason,
    component: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A component or Debian source package. By default, those that a scan named.",
        ),
    ] = None,
    state: Annotated[
        str,
        typer.Option(
            metavar="WORD",
            help="not_affected (the default), false_positive, resolved, exploitable or in_triage.",
        ),
    ] = "not_affected",
    justification: Annotated[
        str | None,
        typer.Option(metavar="WORD", help="A CycloneDX justification, such as code_not_reachable."),
    ] = None,
    response: Annotated[
        str | None, typer.Option(metavar="WORD", help="A CycloneDX response, such as will_not_fix.")
    ] = None,
    vex: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The file to write. By default, reviews/NAME/vex.cdx.json."
        ),
    ] = None,
) -> None:
    """Record whether a vulnerability affects an image, as CycloneDX VEX.

    $ cubake vex my-app CVE-2024-3094 --state resolved --by Ops --reason "Patched"
    """
    from cubake.commands.review import record_vex
    from cubake.judgement.records.vex.writing import checked_analysis

    analysis = checked_analysis(state, justification, response, reason)
    record_vex(target, vulnerability, component or (), analysis, by, vex, workspace())


def sources(
    target: Annotated[
        str, typer.Argument(metavar="TARGET", help="A release, or whatever `audit` takes.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIR", file_okay=False, help="The folder to fill."),
    ],
    supply: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COMPONENT=FILE", help="Add the source of a component that cannot be fetched."
        ),
    ] = None,
    as_json: AsJson = False,
) -> object:
    """Download the source code that an image's notice offers.

    $ cubake sources my-app -o sources
    """
    from cubake.commands.review import keep_sources

    return keep_sources(target, output, supply or (), workspace())
