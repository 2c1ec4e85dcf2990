description: For a test
version: 1.0.0
supplier: The tests
license: MIT
sources: [{debian: hello}]
