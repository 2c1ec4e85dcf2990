from support.publishing import fresh_and_quick, hub, hubs, maker, on_board, pull, registry, to  # noqa: F401
