FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/threadgate \
    && /opt/threadgate/bin/pip install --no-cache-dir ".[proxy,postgres]"

FROM python:3.15-slim
RUN useradd --uid 10001 --no-log-init --create-home --home-dir /data threadgate
COPY --from=build /opt/threadgate /opt/threadgate
ENV PATH="/opt/threadgate/bin:$PATH" THREADGATE_HOST=0.0.0.0 THREADGATE_PORT=8400
# By number, so that an orchestrator can tell that it is not root.
USER 10001
# A SQLite index goes here.
WORKDIR /data
EXPOSE 8400
HEALTHCHECK --interval=10s --timeout=5s --start-period=15s CMD ["python", "-c", \
    "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ['THREADGATE_PORT'])); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["threadgate"]
CMD ["serve"]
