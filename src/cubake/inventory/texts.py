"""Decides which files are kept as text: licences, and the metadata that later steps parse."""

import re

from cubake.spec.manifest import MANIFEST_FOLDER, NOTICE_PATH

_LICENSE = re.compile(
    r"""
      (^|/) (un)?(licen[cs]es?|copying|copyright|notices?|eula|third[-_]?party\w*)
            ([-_.][^/]*)? $
    | (^|/) [^/]*[-_.](licen[cs]es?|eula|notices?) (\.(txt|md|rst))? $
    | (^|/) (share/(common-)?licenses|[^/]+\.dist-info/licenses|info/licenses)/
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CODE = re.compile(r"\.(py[ci]?|p[lm]|[ch](pp)?|js|go|rs|gz|so)$")
MANIFEST = re.compile(rf"(?:(.*)/)?{MANIFEST_FOLDER}/[^/]+\.json")
_METADATA = re.compile(
    r"""
      \.dist-info/(METADATA|RECORD|WHEEL|INSTALLER) $
    | \.dist-info/sboms/.+\.json $
    | /_?vendor(ed)?/vendor(ed)?\.txt $
    | \.egg-info(/PKG-INFO|/installed-files\.txt)? $
    | (^|\.egg/)EGG-INFO/PKG-INFO $
    | (^|/)conda-meta/[^/]+\.json $
    | ^var/lib/dpkg/(status|status\.d/[^/]+|info/[^/]+\.(list|md5sums)) $
    | ^(etc|usr/lib)/os-release $
    | (^|/)ld\.so\.conf(\.d/[^/]+)? $
    | ^(manifest\.json|DEBIAN/control|info/(index|about)\.json) $
    """,
    re.VERBOSE,
)


def is_license(path: str) -> bool:
    # An image's own notice only repeats the texts of its components.
    return bool(_LICENSE.search(path)) and not (_CODE.search(path) or path.endswith(NOTICE_PATH))


def is_kept(path: str) -> bool:
    return bool(_METADATA.search(path) or MANIFEST.fullmatch(path)) or is_license(path)
