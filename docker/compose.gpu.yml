# docker compose -f docker-compose.yml -f docker/compose.gpu.yml up --build
services:
  trainer:
    build:
      args: {IMAGE: gpu, TORCH_INDEX: ""}
    # Not auto, so that a GPU that has gone missing is an error and not a slow training.
    command: [imcat, scheduler, --device, cuda, --heartbeat, /tmp/heartbeat]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
