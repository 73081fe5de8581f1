# From the root of the checkout: docker build -f docker/Dockerfile --target cpu (or gpu) -t artunmasked .

# The models are built once, with torch and the hub. Neither is needed afterwards.
FROM python:3.12-slim-bookworm AS models
COPY . /source
WORKDIR /source
RUN pip install --no-cache-dir --constraint constraints.txt ".[cpu,export]" \
    && artunmasked export /bundle \
    && pip wheel --no-cache-dir --no-deps --wheel-dir /wheels .


# CUDA 13.0 and TensorRT 10.13.3.9, which the `tensorrt` extra has to match.
FROM nvcr.io/nvidia/tritonserver:25.10-py3 AS gpu
# Ubuntu withdraws a package's old versions, so a pinned one would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/venv \
    && install -d -o 1000 -g 1000 /data
RUN --mount=from=models,source=/wheels,target=/wheels \
    /opt/venv/bin/pip install --no-cache-dir "$(echo /wheels/*.whl)[gpu,server,tensorrt]"
COPY --from=models /bundle /opt/bundle
COPY docker/healthcheck.py /opt/healthcheck.py
ENV PATH=/opt/venv/bin:$PATH HOME=/data ARTUNMASKED_BUNDLE=/opt/bundle ARTUNMASKED_TRITON=/opt/tritonserver
USER 1000:1000
WORKDIR /data
HEALTHCHECK --interval=30s --timeout=30s --start-period=5m CMD ["python", "/opt/healthcheck.py"]
ENTRYPOINT ["artunmasked"]
CMD ["serve", "--gallery", "/data/gallery", "--device", "cuda"]


FROM python:3.12-slim-bookworm AS cpu
RUN useradd --uid 1000 --create-home --home-dir /data artunmasked
RUN --mount=from=models,source=/wheels,target=/wheels \
    pip install --no-cache-dir "$(echo /wheels/*.whl)[cpu,server]"
COPY --from=models /bundle /opt/bundle
COPY docker/healthcheck.py /opt/healthcheck.py
ENV HOME=/data ARTUNMASKED_BUNDLE=/opt/bundle
USER 1000:1000
WORKDIR /data
HEALTHCHECK --interval=30s --timeout=30s --start-period=5m CMD ["python", "/opt/healthcheck.py"]
ENTRYPOINT ["artunmasked"]
CMD ["serve", "--gallery", "/data/gallery"]
