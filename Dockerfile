# One image for the job manager, the task managers and every plantwatch command.
FROM python:3.14-slim-trixie AS base
RUN apt-get update && apt-get install -y --no-install-recommends curl openjdk-25-jre-headless \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev maven && pip install uv
COPY . /src
WORKDIR /src
RUN python -m venv /opt/venv && uv pip install --python /opt/venv --no-cache --compile-bytecode . \
    && /opt/venv/bin/plantwatch jars --out /opt/jars

FROM base
COPY --from=build /opt/venv /opt/venv
COPY --from=build /opt/jars /opt/jars
COPY --chmod=755 deploy/entrypoint.sh /docker-entrypoint.sh
# PyFlink's folder is a whole Flink. The Kubernetes operator expects it at /opt/flink, and user 9999.
RUN cp -r /opt/venv/lib/python3.14/site-packages/pyflink /opt/flink \
    && useradd --uid 9999 --create-home flink \
    && mkdir -p /data /state /opt/flink/log && chown -R flink /data /state /opt/flink
ENV PATH=/opt/venv/bin:/opt/flink/bin:$PATH FLINK_HOME=/opt/flink PLANTWATCH_JARS=/opt/jars
USER flink
WORKDIR /data
ENTRYPOINT ["/docker-entrypoint.sh"]
CMD ["plantwatch", "--help"]
