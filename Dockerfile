# One image for Airflow, the Spark master and the Spark worker, so that all three run the same code.
# The base is any Debian 12 with Python 3.14 and pip.
ARG BASE=python:3.14-slim-bookworm
FROM $BASE

ARG EXTRA_PACKAGES=
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl openjdk-17-jre-headless procps tzdata $EXTRA_PACKAGES \
    && rm -rf /var/lib/apt/lists/*

# The CPU build of torch is several GB smaller. docker-compose.gpu.yml picks the CUDA build.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN python -m pip install --no-cache-dir --index-url "$TORCH_INDEX" torch==2.16.0

# The libraries come first, so that a change to the code does not install them again.
COPY pyproject.toml /tmp/libraries/
RUN python -m pip install --no-cache-dir "pip>=26.2" \
    && cd /tmp/libraries && touch README.md LICENSE && python -m pip install --no-cache-dir --only-deps ".[connect]"

COPY . /tmp/source
RUN python -m pip install --no-cache-dir --no-deps /tmp/source && rm -rf /tmp/source

RUN useradd --create-home --uid 1000 nightfill && install --directory --owner nightfill --group nightfill /data
USER nightfill
ENV NIGHTFILL_HOME=/data
WORKDIR /data

CMD ["nightfill", "--help"]
