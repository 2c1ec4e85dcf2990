# yaml-language-server: $schema=../schemas/recipe.json
kind: base
os: windows
description: The user's own Windows, of which nothing ships
version: "11"
supplier: Microsoft Corporation
license: NOASSERTION
