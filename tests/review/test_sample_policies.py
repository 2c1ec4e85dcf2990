"""The policies in policies/, and how a policy reads Debian's licences and exceptions."""

import pytest
from support import packing

from cubake.review.licenses.rulings import judge_component, read_company_policy
from cubake.spec.catalog import shipped_root
from cubake.spec.policies.company_policy import CompanyPolicy

GCC = "GPL-3.0-or-later WITH GCC-exception-3.1"


@pytest.fixture
def components(dossier, make):
    copyrights = {
        "bash": "Format: 1\n\nFiles: *\nLicense: GPL-3+\n",
        "libc6": "Format: 1\n\nFiles: *\nLicense: LGPL-2.1+\n\nFiles: scripts/*\nLicense: GPL-3+\n",
        "libstdc++6": "This is the prepackaged version of the GNU compiler collection.",
    }
    files = {f"usr/share/doc/{name}/copyright": text for name, text in copyrights.items()}
    files["var/lib/dpkg/status"] = "".join(
        f"Package: {name}\nVersion: 1\n\n" for name in copyrights
    )
    content = {"maths/libgfortran.so.5": make.library("")}
    files |= packing.distribution("maths", "1", content, metadata="License: BSD 3-Clause License\n")
    files |= packing.distribution("server", "1", {}, metadata="License: AGPLv3\n")
    return {component.name: component for component in dossier(files).bill.components}


def not_allowed(components, policy):
    grades = {name: judge_component(one, policy).grade for name, one in components.items()}
    return {name: grade for name, grade in grades.items() if grade != "allowed"}


def test_the_samples(components):
    strict = read_company_policy(shipped_root() / "policies/no-gpl3.yaml")
    assert not_allowed(components, strict) == {
        "bash": "forbidden",
        "server": "forbidden",
        "libstdc++6": "needs-decision",
        "libgfortran": "needs-decision",
    }
    first, second = (
        judge_component(components[name], strict) for name in ("libstdc++6", "libgfortran")
    )
    assert first == second and first.licenses == (GCC,)
    lenient = read_company_policy(shipped_root() / "policies/open-device.yaml")
    assert not_allowed(components, lenient) == {"server": "forbidden"}


@pytest.mark.parametrize(
    ("lists", "name", "grade"),
    [
        ({"forbidden": ["GPL-*"]}, "libgfortran", "needs-decision"),
        ({"forbidden": ["GPL-3.0 WITH GCC-exception-3.1"]}, "libgfortran", "forbidden"),
        ({"forbidden": ["GPL-*"], "allowed": ["* WITH GCC-*"]}, "libgfortran", "allowed"),
        ({"forbidden": ["AGPLv3"]}, "server", "forbidden"),
        ({"allowed": ["BSD 3-Clause License"]}, "maths", "allowed"),
    ],
)
def test_entries_for_an_exception_and_for_a_packages_own_spelling(components, lists, name, grade):
    assert judge_component(components[name], CompanyPolicy(licenses=lists)).grade == grade
