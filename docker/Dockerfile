# One recipe for three images. IMAGE is service (no torch), trainer, or gpu (CUDA torch and faiss-gpu).
ARG PYTHON=python:3.14-slim-trixie

FROM ${PYTHON} AS build
ARG IMAGE=service
ARG TORCH_INDEX=
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY . .
RUN python -m venv /opt/imcat \
    && /opt/imcat/bin/python docker/install.py "${IMAGE}" --torch-index "${TORCH_INDEX}"

FROM ${PYTHON}
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home --no-log-init imcat \
    && install -d -o imcat -g imcat /data /secrets/imcat /secrets/postgres /secrets/redis
COPY --from=build /opt/imcat /opt/imcat
COPY docker/make_secrets.py /opt/imcat/make_secrets.py
ENV PATH=/opt/imcat/bin:$PATH PYTHONUNBUFFERED=1 IMCAT_HOME=/data
USER 10001:10001
WORKDIR /data
EXPOSE 8000
CMD ["imcat", "serve", "--host", "0.0.0.0", "--no-retrain"]
