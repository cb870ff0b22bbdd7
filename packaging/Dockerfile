# Adds commroof to an image, whose own NCCL and network plugin it then measures. Build from the checkout's root:
#   docker build -f packaging/Dockerfile --build-arg BASE=your/image:tag -t commroof:0.2.0 .
ARG BASE=nvcr.io/nvidia/cuda:12.9.1-runtime-ubuntu24.04

FROM docker.io/library/debian:12 AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends binutils ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN scripts/package tarball \
    && mkdir /commroof \
    && tar -xf build-package/commroof-*-linux-*.tar.gz -C /commroof --strip-components=1

# This target adds only files, so it suits any base with glibc 2.28. It is enough for one node, Slurm and torchrun.
FROM ${BASE} AS minimal
COPY --from=build /commroof /opt/commroof
ENV PATH=${PATH}:/opt/commroof/bin

# The MPI Operator also needs mpirun and sshd, and NCCL needs libibverbs for RDMA. Only what the base lacks is
# installed, since a second MPI or libibverbs could take the place of the one to be measured.
FROM minimal AS cluster
USER root
RUN set -eu; \
    set --; \
    command -v mpirun || set -- "$@" openmpi-bin; \
    command -v ssh || set -- "$@" openssh-client; \
    test -x /usr/sbin/sshd || set -- "$@" openssh-server; \
    /sbin/ldconfig -p | grep libibverbs.so.1 || set -- "$@" ibverbs-providers; \
    if [ $# -gt 0 ]; then \
      command -v apt-get || { echo "The base lacks $* and apt. Add them, or pass --target minimal." >&2; exit 1; }; \
      apt-get update; \
      DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"; \
      rm -rf /var/lib/apt/lists/*; \
    fi; \
    # Everyone who pulls the image would have these private keys.
    case "$*" in *openssh-server*) rm -f /etc/ssh/ssh_host_* ;; esac
