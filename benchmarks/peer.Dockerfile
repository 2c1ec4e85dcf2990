# What benchmarks/dockerfile.py measures cubake against. Its context has a uv project, and the app.
# Every download lies in a cache mount, and uv's cache holds each wheel unpacked.
FROM cubake/bench-base AS uv
ENV UV_LINK_MODE=copy UV_OFFLINE=1 UV_PYTHON_DOWNLOADS=never UV_PROJECT_ENVIRONMENT=/venv \
    VIRTUAL_ENV=/venv PATH=/venv/bin:/usr/sbin:/usr/bin:/downloads/bin
WORKDIR /project

# Fills those caches, and is not timed.
FROM uv AS downloads
RUN --mount=type=cache,target=/downloads --mount=type=cache,target=/root/.cache/uv \
    --mount=type=bind,target=/context \
    cp -r /context/downloads/. /downloads && cp /context/project/pyproject.toml /context/project/uv.lock . \
    && uv sync --frozen --link-mode=symlink

FROM uv AS dependencies
RUN --mount=type=cache,target=/downloads \
    find /downloads -name '*.deb' \
    | DEBIAN_FRONTEND=noninteractive xargs -r apt-get install -y --no-install-recommends
RUN --mount=type=cache,target=/downloads --mount=type=cache,target=/root/.cache/uv \
    --mount=type=bind,source=pyproject.toml,target=pyproject.toml \
    --mount=type=bind,source=uv.lock,target=uv.lock \
    uv sync --frozen --compile-bytecode

FROM dependencies AS copied
COPY app /app

# A second `uv sync` would go over the bytecode of every package again.
FROM copied AS installed
RUN --mount=type=cache,target=/downloads --mount=type=cache,target=/root/.cache/uv \
    uv pip install --no-deps --no-index --find-links=/downloads --compile-bytecode /app
WORKDIR /app
USER 1000
