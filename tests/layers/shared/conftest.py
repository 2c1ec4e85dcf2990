from support.publishing import fresh_and_quick, hubs, registry  # noqa: F401
