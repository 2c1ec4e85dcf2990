format: 1
# What Debian and Python packages write, in lower case, and its SPDX identifier.
# A name that could mean several licences, such as "BSD", stays as it was written.
aliases:
  apache 2.0: Apache-2.0
  apache license 2.0: Apache-2.0
  apache license, version 2.0: Apache-2.0
  artistic: Artistic-1.0-Perl
  artistic-2: Artistic-2.0
  expat: MIT
  isc license (iscl): ISC
  mit license: MIT
  mozilla public license 2.0 (mpl 2.0): MPL-2.0
  mpl-2: MPL-2.0
# A licence whose name has one of these words asks for the source to be available.
copyleft: [AGPL, CDDL, CPL, EPL, EUPL, GFDL, GPL, LGPL, MPL, OSL, Sleepycat, General Public License]
