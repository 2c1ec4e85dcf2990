# The standard licences that are recognised in a text which does not give its SPDX identifier.
# A passage is the words from `starts` to `ends`, as `plain_words` in sbom/standard_texts.py
# gives them. Each hash is of one wording. The GPL is absent: its text does not say whether later
# versions apply.
format: 1
# The holder's name stands between these words, and is left out.
names_between:
  - [neither the name, be used to endorse]
  - [software is provided by, as is]
  - [in no event shall, be liable]
# Words that may stand outside the passages, in a title.
title_words: [
  the, license, licence, licensed, under, is, version, spdx, identifier, apache, january, boost,
  software, august, th, bsd, clause, new, modified, simplified, isc, mit, expat, mozilla, public,
  mpl, zlib, this, code, for,
]
passages:
  - license: MIT
    starts: permission is hereby granted free of charge to any person obtaining
    ends: other dealings in the software
    sha256: [21a636e005ff69f2675dff726d7ce4ea7c510e359bd9d7189218879f03ce4344]
  - license: BSD-2-Clause
    starts: redistribution and use in source
    ends: possibility of such damage
    sha256: [cbbb004bffc1df18877b862e6ec49310a002a0e296e782ce43c3fad137b6a508]
  - license: BSD-3-Clause
    starts: redistribution and use in source
    ends: possibility of such damage
    sha256: [38428a972bf2a3e79d3cd9210263dc3118794b31566db7f7d1cb35f86ab202c5]
  - license: ISC
    starts: permission to use copy modify
    ends: performance of this software
    sha256:
      - 82def1f20e50700d40b3098b99612b6b82e644e1076e77e773d45feb5f8d786f
      - b39a3e1d0c79e5f52a6dc5e879c0a912961996e28c2abce32da8598a9bddf25f
  - license: BSL-1.0
    starts: permission is hereby granted free of charge to any person or organization
    ends: other dealings in the software
    sha256: [5a836b4199ac9fd4ab63573cdd46d86d3ac8aa936f2e3012c31ce97265eb9967]
  - license: Zlib
    starts: this software is provided as is without any express
    ends: from any source distribution
    sha256: [bc82daff361737e4fbc6e91becc05c95109689823d1dc842b618a73e8870e19d]
  - license: MPL-2.0
    starts: definitions contributor means each individual
    ends: licenses as defined by the mozilla public license
    sha256: [c1ee55b329e92951f3d939466558c818f45c1d687dfb23664cbedb0f7b72bb3a]
  - license: Apache-2.0
    starts: terms and conditions for use reproduction
    ends: accepting any such warranty or additional liability
    sha256: [0016a498f84ccee7acd4e9c5984a3b0958a462b822a22a8992a3ed8019f51cc0]
  - license: Apache-2.0
    starts: licensed under the apache license version the license
    ends: limitations under the license
    sha256: [a36d7681c79256401fc84359ac25924c4ae53866ea656ec37fa687032713de41]
  - starts: end of terms
    ends: and conditions
    sha256: [9f4a72c489c21471cc17ea0070937c5763a53121bbf0718a5749b8ef05435557]
  - starts: appendix how to apply
    ends: within third party archives
    sha256: [def5f84284a0d93bd4ffd96474a6f866e002b75279130cb46b37c777efaf00d1]
