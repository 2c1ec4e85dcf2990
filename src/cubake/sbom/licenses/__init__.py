"""Names licences, from metadata, from their texts and from Debian's copyright files."""
