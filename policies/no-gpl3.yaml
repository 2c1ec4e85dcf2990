# yaml-language-server: $schema=../schemas/policy.json
# For a device that runs only signed software. Version 3 of GNU's licences asks that the owner of a
# consumer product can install a changed copy, so it is forbidden here.
# An image on the Debian base fails: it has bash, coreutils and readline.
licenses:
  forbidden: [GPL-3.0, LGPL-3.0, "AGPL-*"]
