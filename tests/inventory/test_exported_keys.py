import base64
import random
from array import array

from cubake.inventory.binary.symbols import ExportedKeys
from cubake.inventory.records import DynamicSymbols


def test_a_search_finds_what_a_scan_does():
    chance = random.Random(1)
    for count in (0, 1, 30, 2000):
        keys = [chance.randrange(100, 4000) for _ in range(count)]
        exported = ExportedKeys(DynamicSymbols(exports=base64.b64encode(array("I", keys)).decode()))
        for size in (*[1, 5, 200] * 8, 0):
            wanted = {0, 2**32 - 1, *chance.sample(range(4100), size)}
            assert exported.among(wanted) == wanted.intersection(keys)
