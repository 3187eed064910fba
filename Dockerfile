# Any base with Python 3.11+ and its venv module.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
WORKDIR /source
RUN python3 -m venv /opt/tools && /opt/tools/bin/pip install --no-cache-dir uv \
    && python3 -m venv --without-pip /opt/fitserve
COPY . .
RUN /opt/tools/bin/uv pip install --no-cache --compile-bytecode \
    --python /opt/fitserve/bin/python -c constraints.txt .

FROM ${BASE}
RUN useradd --uid 10001 --create-home fitserve && install -d -o fitserve -m 700 /data
COPY --from=build /opt/fitserve /opt/fitserve
# Numba compiles for the processor that it runs on, so its cache cannot be built in.
ENV PATH=/opt/fitserve/bin:$PATH FITSERVE_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["fitserve"]
CMD ["serve", "--host", "0.0.0.0"]
