ARG BASE_IMAGE=debian:trixie-slim

# Two targets. The default runs the operator, the catalog, NATS and every worker that needs no model.
# `--target models` adds the libraries and programs of the rest. Neither holds a model's weights.

FROM $BASE_IMAGE AS python
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update -qq \
    && apt-get install -qqy --no-install-recommends ca-certificates python3 python3-venv \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
RUN echo 'enrichd:x:65532:65532::/tmp:/usr/sbin/nologin' >>/etc/passwd && echo 'enrichd:x:65532:' >>/etc/group
ENV PATH=/opt/enrichd/bin:$PATH PYTHONUNBUFFERED=1

FROM python AS programs
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update -qq \
    && apt-get install -qqy --no-install-recommends ffmpeg libmagic1t64 media-types nats-server tesseract-ocr \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*

FROM python AS libraries
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON=/opt/enrichd/bin/python
WORKDIR /source
COPY pyproject.toml requirements.lock ./
RUN python3 -m venv /opt/enrichd \
    && pip install --quiet --no-cache-dir --target /opt/uv uv \
    && /opt/uv/bin/uv pip install --quiet --constraints requirements.lock --requirements pyproject.toml \
        --extra azure --extra heic --extra phones --extra postgres

FROM libraries AS package
COPY LICENSE README.md ./
COPY core core
COPY operator operator
COPY workers workers
RUN /opt/uv/bin/uv pip install --quiet --no-deps --prefix /package .

FROM libraries AS model-libraries
RUN /opt/uv/bin/uv pip install --quiet --constraints requirements.lock --requirements pyproject.toml --extra models

FROM programs AS models
ARG DEBIAN_FRONTEND=noninteractive
ARG MODEL_PACKAGES="apertium apertium-eng-spa default-jre-headless groovy"
RUN mkdir -p /usr/share/man/man1 \
    && apt-get update -qq \
    && apt-get install -qqy --no-install-recommends $MODEL_PACKAGES \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
COPY --from=model-libraries /opt/enrichd /opt/enrichd
COPY --from=package /package /opt/enrichd
ENV HOME=/tmp
USER 65532:65532
CMD ["enrichd", "--help"]

FROM programs AS default
COPY --from=libraries /opt/enrichd /opt/enrichd
COPY --from=package /package /opt/enrichd
ENV HOME=/tmp
USER 65532:65532
CMD ["enrichd", "--help"]
