"""Says what is in a layer, archive, wheel or folder. It knows no build and no network.

`read`, `release` and `docker_image` make an `Inventory`, and `cache` reads one layer of the store.
`model` and `records` define the result, which is pure data.
"""
