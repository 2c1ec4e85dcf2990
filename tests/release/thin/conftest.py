from support.publishing import fresh_and_quick, hubs, maker, registry  # noqa: F401
