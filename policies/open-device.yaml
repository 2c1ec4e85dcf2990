# yaml-language-server: $schema=../schemas/policy.json
# For a maker who offers the source, and lets owners install their own software. All copyleft is
# allowed but that which reaches over a network. A licence that limits commercial use is forbidden.
# NVIDIA's terms stay questions for the sign-off.
licenses:
  forbidden: ["AGPL-*", "SSPL-*", "BUSL-*", "Elastic-*", "CC-BY-NC*", "PolyForm-*"]
vulnerabilities:
  needs_decision_from: medium
