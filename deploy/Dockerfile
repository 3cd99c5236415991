# A worker. From the repository's root: docker build -f deploy/Dockerfile -t streamrec .
FROM python:3.14-slim AS build
COPY . /source
# Add what your snapshot store and plugins need, such as: --build-arg EXTRAS=s3fs
ARG EXTRAS=""
RUN python -m venv /opt/streamrec \
    && /opt/streamrec/bin/pip install --no-cache-dir -c /source/constraints.txt /source $EXTRAS

FROM python:3.14-slim
RUN useradd --uid 10001 --user-group --home-dir /data streamrec \
    && install -d -o streamrec -g streamrec -m 700 /data /shared
COPY --from=build /opt/streamrec /opt/streamrec
# Compiled kernels are kept on the volume, so only a worker's first start waits for them.
ENV PATH=/opt/streamrec/bin:$PATH \
    NUMBA_CACHE_DIR=/data/numba \
    STREAMREC_DATA_DIR=/data \
    STREAMREC_HTTP_HOST=0.0.0.0 \
    STREAMREC_HTTP_PORT=8080 \
    STREAMREC_LOG_FORMAT=json
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:%s/health' % os.environ['STREAMREC_HTTP_PORT'])"]
ENTRYPOINT ["streamrec"]
CMD ["worker"]
