ARG ENRICHD_IMAGE=enrichd
FROM $ENRICHD_IMAGE

USER root
COPY requirements.txt summarise.py /opt/worker/
RUN pip install --quiet --no-cache-dir --requirement /opt/worker/requirements.txt
ENV PYTHONPATH=/opt/worker
USER 65532:65532
