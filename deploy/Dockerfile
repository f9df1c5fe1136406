# A worker in a container. Copy this file and .dockerignore to the project's folder, with this package's wheel and a
# requirements.txt that lists the wheel, as ./maestro_queues-VERSION-py3-none-any.whl[postgres], and what the handlers
# need. Set `project` in maestro.toml. Then:
#   docker build --tag billing .
#   docker run --detach --init --restart always --stop-timeout 60 --env-file production.env billing
#
# Keep --stop-timeout, or terminationGracePeriodSeconds on Kubernetes, at least 20 seconds above shutdown_grace.
# Docker's default is 10 seconds, and a step that is killed leaves its item in doubt.
FROM python:3.11-slim
ENV PYTHONUNBUFFERED=1
RUN useradd --uid 10001 --create-home maestro

WORKDIR /project
COPY requirements.txt *.whl ./
RUN python -m pip install --no-cache-dir --requirement requirements.txt
# The worker may not write here, so nothing is stored where it would vanish with the container. Set
# MAESTRO_QUEUES_DATABASE, and keep attachments and drop folders on S3 or on volumes.
COPY . .

USER 10001
STOPSIGNAL SIGTERM
ENTRYPOINT ["maestro-queues"]
# Or: work --processes 4, or: serve --host 0.0.0.0
CMD ["work"]
