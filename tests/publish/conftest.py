from support.publishing import (  # noqa: F401
    anywhere,
    fresh_and_quick,
    hub,
    hubs,
    maker,
    on_board,
    pull,
    registry,
    to,
)
