# Build from the repository's root: docker build -f deploy/Dockerfile -t troperoom .
FROM node:26-trixie-slim AS node

FROM python:3.14-slim-trixie AS build
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
# Node 26 links libatomic.so.1, which the slim image lacks.
RUN apt-get update && apt-get install -y --no-install-recommends libatomic1 \
 && ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
WORKDIR /source
COPY . .
RUN python -m venv /opt/troperoom \
 && /opt/troperoom/bin/pip install --no-cache-dir --constraint requirements/dev.txt ".[drive,cluster]"

FROM python:3.14-slim-trixie
RUN useradd --system --uid 10001 troperoom \
 && install -d -o troperoom -m 0700 /data /stories
COPY --from=build /opt/troperoom /opt/troperoom
ENV PATH=/opt/troperoom/bin:$PATH \
    TROPEROOM_BIND=0.0.0.0 \
    TROPEROOM_DATA_DIR=/data \
    TROPEROOM_LOG_FORMAT=json
USER 10001
VOLUME ["/data", "/stories"]
EXPOSE 8737
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8737/readyz')"]
ENTRYPOINT ["troperoom"]
CMD ["serve", "/stories", "--no-browser"]
