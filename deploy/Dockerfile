# From the repository's root: docker build -f deploy/Dockerfile -t whyqueued .
FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv /opt/whyqueued
COPY deploy/requirements.txt ./
RUN /opt/whyqueued/bin/pip install --no-deps -r requirements.txt
COPY pyproject.toml README.md ./
COPY bot bot
COPY deploy/slack deploy/slack
COPY templates templates
RUN /opt/whyqueued/bin/pip install --no-deps .
RUN /opt/whyqueued/bin/pip check

FROM python:3.11-slim
COPY --from=build /opt/whyqueued /opt/whyqueued
# Only /tmp is writable, and matplotlib keeps a font cache under HOME.
ENV PATH=/opt/whyqueued/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 3000
ENTRYPOINT ["whyqueued"]
CMD ["serve", "--config", "/etc/whyqueued/config.yaml"]
