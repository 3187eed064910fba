# The default target, `full`, does everything. `serving` runs the API alone and trains nothing.
# BASE is a Debian or Ubuntu image with Python 3.14 and its venv module.
ARG BASE=python:3.14-slim

FROM ${BASE} AS source
RUN python3 -m venv /opt/tools && /opt/tools/bin/pip install --no-cache-dir uv \
    && python3 -m venv --without-pip /opt/fitserve
ENV PATH=/opt/tools/bin:$PATH UV_PYTHON=/opt/fitserve/bin/python UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /source
COPY . .

FROM source AS serving-libraries
RUN printf '%s\n' tensorflow tensorflow-cpu keras xgboost xgboost-cpu scikit-learn implicit optuna \
    onnx huggingface-hub > training-only.txt \
    && uv pip install -c constraints.txt --excludes training-only.txt .

FROM source AS full-libraries
RUN uv pip install -c constraints.txt '.[dask]'

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --create-home fitserve && install -d -o fitserve -m 700 /data
# Numba compiles for the processor that it runs on, so its cache cannot be built in.
ENV PATH=/opt/fitserve/bin:$PATH FITSERVE_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels HF_HOME=/data/hub
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["fitserve"]

FROM runtime AS serving
COPY --from=serving-libraries /opt/fitserve /opt/fitserve
CMD ["serve", "--host", "0.0.0.0", "--no-worker"]

FROM runtime AS full
USER root
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists
USER 10001
COPY --from=full-libraries /opt/fitserve /opt/fitserve
CMD ["serve", "--host", "0.0.0.0"]
