# Texts in the shipped images that are not a standard licence word for word. A project's own
# licenses/concluded.yaml, which `cubake conclude` writes, adds to these and comes before them.
format: 1
conclusions:
  - text: 4e164039eba2a806cc70a1cb5bbb37e106b6a670e9e04b66833ece8d4e49bd7d
    license: Apache-2.0
    seen_in: onnxruntime's ThirdPartyNotices.txt, under Mbed TLS
    by: cubake (model-labelled)
    reason: It offers Apache-2.0 or the GPL, and says that this distribution takes the first.
  - text: f9ab3251dcecb3f75e26185ca505bee74fb346840c2eb56dddc05b9c62fec1bd
    license: MIT
    seen_in: onnxruntime's ThirdPartyNotices.txt, under MurmurHash3
    by: cubake (model-labelled)
    reason: It puts SMHasher under MIT, and the hash functions in the public domain.
  - text: a9a35a28573eea27dd8549e6c3224a6165068e5422e414260bfdd8c29acc8f2e
    license: BSD-3-Clause-Open-MPI
    seen_in: onnxruntime's ThirdPartyNotices.txt, under Open MPI
    by: cubake (model-labelled)
    reason: Only copyright lines stand above the licence.
  - text: babc5babb3b1bcfd03fdc016550157f403e1c516b0b0157799728a7d7d5d287e
    license: MIT AND BSD-3-Clause
    seen_in: onnxruntime's ThirdPartyNotices.txt, under rapidjson
    by: cubake (model-labelled)
    reason: It says that the JSON licence covers only the test data in bin/jsonchecker.
  - text: 9f99ec9a5908f77929bdff74f22b38866571bfa7fca4b7685f628c148c52b81d
    license: public-domain
    seen_in: onnxruntime's ThirdPartyNotices.txt, under SQLite
    by: cubake (model-labelled)
    reason: It dedicates all code that ships to the public domain.
  - text: 6ac2eca2f3e5db00d4ef69d699a25db9bdeaa9f62b456b3c36a3a0a699d5f82f
    license: NCSA
    seen_in: onnxruntime's ThirdPartyNotices.txt, under LLVM
    by: cubake (model-labelled)
    reason: The rest says where LLVM's source tree keeps other people's licences.
  - text: 807e6cbef5e46d7d634f7c6135959b5bd7ee80b341c883e7e94ea697dc605a73
    license: MIT-CMU
    seen_in: onnxruntime's ThirdPartyNotices.txt, under The Python Imaging Library
    by: cubake (model-labelled)
    reason: It is the text that later releases of Pillow declare as MIT-CMU.
  - text: abfb7c45e4e885bc0f51c1ac97d13987c2c59fc06340c3caa31f57702455a05e
    license: Zlib
    seen_in: onnxruntime's ThirdPartyNotices.txt, under zlib
    by: cubake (model-labelled)
    reason: The rest is thanks and requests, from zlib's README.
  - text: 1fad713a8df2c8b62fd5652e6b0430c8f6cdf4f71b2f91fb94b9a2b623ad6392
    license: Apache-2.0 WITH LLVM-exception AND NCSA AND BSD-3-Clause
    seen_in: PyTorch's third_party/llvm-openmp/LICENSE.txt
    by: cubake (model-labelled)
    reason: The rest says where LLVM's source tree keeps other people's licences.
