# What may stand beside a standard licence in a text. Each entry is a regular expression.
format: 1
# Passages that tell a licence's history, or how authors use it. They are taken out before matching.
no_terms:
  - 'How to Apply These Terms to Your New (?:Programs|Libraries).{0,3500}?President of Vice'
  - 'How to Apply These Terms to Your New Programs.{0,3500}?why-not-lgpl\.html'
  - 'A\. HISTORY OF THE SOFTWARE.{0,8000}?B\. TERMS AND CONDITIONS FOR ACCESSING OR OTHERWISE USING PYTHON'
  - 'ADDENDUM: How to use this License for your documents.{0,2000}?permit their use in free software'
# Wordings that the matcher takes for a standard licence, and that say something else.
lookalikes:
  - 'The name of the author may be used'
# A text with one of these outside its licences, or in the copyright lines above one, is not named.
restrictions:
  - 'non-?commercial (?:use|purpose)'
  - 'commercial (?:use|purpose|licen)'
  - '(?:use|purposes?) only\b'
  - 'only (?:for|be used)\b'
  - 'not for\b'
  - prohibit
  - forbid
  - proprietary
  - confidential
  - '[^\x00-\u052f\u1e00-\u2bff\ufeff\ufffd]{8}' # a sentence in a script that these words miss
# Nor is a text with one of these outside its licences: terms are written with such words.
terms:
  - '(?:must|shall|cannot|may not|may only|not be used|not allowed|unless|provided that)\b'
  - 'you (?:may|can|are|have to|need|agree|should|will)\b'
  - 'subject to\b'
  - hereby
  - permission
  - permitted
  - 'redistributions? (?:and|of|in|is)\b'
  - restrict
  - 'conditions?\b'
  - 'warrant'
  - '(?:fees?|pay|payment|royalty|royalties)\b'
  - 'non-?commercial'
  - 'patent'
  - 'EULA\b'
  - '(?<!contributor )licen[cs]e agreement'
  - 'Commons Clause'
  - '[AL]?GPL'
  - 'Public License'
