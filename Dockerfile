# The CUDA and cuDNN libraries come as wheels, at the versions that ONNX Runtime was built for.
# The host gives the driver: run with the NVIDIA Container Toolkit (--gpus all).
FROM python:3.11.13-slim-bookworm

ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    NUMBA_CACHE_DIR=/var/lib/tcops/numba \
    PREFECT_HOME=/var/lib/tcops/prefect \
    TCOPS_STATE=/var/lib/tcops/state \
    TCOPS_STORE=/var/lib/tcops/store \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false

WORKDIR /opt/tcops
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY tcops tcops
COPY flows flows
RUN pip install --no-cache-dir --constraint constraints.txt ".[cuda,ray]" \
    && useradd --system --uid 10001 --create-home --home-dir /var/lib/tcops tcops

USER 10001
WORKDIR /var/lib/tcops
VOLUME /var/lib/tcops
ENTRYPOINT ["tcops"]
CMD ["serve", "--device", "cuda"]
