# From the repository's root: docker build -f deploy/Dockerfile -t whyqueued:0.1.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY bot bot
COPY templates templates
RUN python -m venv /opt/whyqueued
RUN /opt/whyqueued/bin/pip install .

FROM python:3.11-slim
COPY --from=build /opt/whyqueued /opt/whyqueued
# Only /tmp is writable, and matplotlib keeps a font cache under HOME.
ENV PATH=/opt/whyqueued/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 3000
ENTRYPOINT ["whyqueued"]
CMD ["serve", "--config", "/etc/whyqueued/config.yaml"]
