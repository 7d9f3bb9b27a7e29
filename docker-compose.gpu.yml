# Adds CUDA, given the NVIDIA Container Toolkit and a driver of version 580 or newer:
#   docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
x-gpu: &gpu
  build:
    context: .
    args:
      TORCH_INDEX: https://pypi.org/simple
      EXTRA_PACKAGES: gcc libc6-dev  # some of torch's CUDA operators are compiled on first use
  environment:
    NVIDIA_REQUIRE_CUDA: cuda>=13.0  # so that the toolkit refuses an older driver, which torch would not use
  deploy:
    resources:
      reservations:
        devices:
          - {driver: nvidia, count: 1, capabilities: [gpu]}

services:
  airflow: *gpu
  spark-worker: *gpu
