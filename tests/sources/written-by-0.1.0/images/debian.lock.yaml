# Written by `cubake lock`. Do not edit.
format: 1
sets:
  trixie-arm64-6bbeb3bf2c87:
  - {kind: debian, name: hello, version: '1:2.10-3+deb13u1', file: pool/updates/main/h/hello/hello_2.10-3+deb13u1_arm64.deb, size: 18, sha256: c46dac78e805e7b68c362f6542c5f65d854f6d824b118d33d7a07937436a40aa}
