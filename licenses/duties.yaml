format: 1
# What open-source licences ask of whoever passes the software on, beyond its notices and its source.
# `to_customer` is what NOTICE.md tells the recipient.
duties:
  - licenses: ["GPL-3.0*", "LGPL-3.0*", "AGPL-3.0*"]
    clause: GPL-3.0, section 6
    text: >-
      If it ships in a consumer product on which anyone can install other software, give the owner
      the installation information: the methods and keys to install and run changed versions.
    to_customer: >-
      If you got this in a consumer product, version 3 of the GNU licences may entitle you to the
      information that you need to install changed versions of the components under them. Ask for
      it as for the source code.
  - licenses: ["LGPL-*"]
    clause: LGPL-2.0 and 2.1, section 6; LGPL-3.0, section 4
    text: >-
      Let recipients relink with a changed LGPL library: link it dynamically, or supply your object
      files. Your terms must allow such changes, and reverse engineering to debug them.
    to_customer: >-
      The LGPL lets you change the libraries under it, use this software with your changed versions,
      and reverse engineer it to debug those changes.
  - licenses: ["AGPL-3.0*"]
    clause: AGPL-3.0, section 13
    text: If you have changed an AGPL program, offer its source to all who use it over a network.
  - licenses: [BSD-4-Clause, OpenSSL]
    clause: BSD-4-Clause and OpenSSL, clause 3
    text: Advertising that mentions this software's features must show its acknowledgement.
