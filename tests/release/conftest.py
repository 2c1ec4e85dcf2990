from support.releases import maker  # noqa: F401
from support.windows import pe  # noqa: F401
