# yaml-language-server: $schema=../schemas/recipe.json
kind: base
description: "Any image, written as `base: {image: REFERENCE}`"
version: "{{ options.reference.split('@')[0].split('/')[-1].partition(':')[2] or 'latest' }}"
supplier: NOASSERTION
license: NOASSERTION
options:
  reference: {default: "ubuntu:24.04", description: "[REGISTRY/]NAME:TAG, and @DIGEST if known"}
image: {reference: "{{ options.reference }}"}
