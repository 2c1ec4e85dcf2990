from support.small_image import small  # noqa: F401
