# Reckon in front of two vLLM replicas, each on its own NVIDIA GPU. See docs/deployment.md.
name: reckon

x-vllm: &vllm
  image: vllm/vllm-openai:${VLLM_VERSION:-latest}
  command:
    - ${MODEL:-Qwen/Qwen3-8B}
    - --reasoning-parser=${REASONING_PARSER:-qwen3}
    - --enable-prompt-tokens-details
    - --kv-events-config
    - '{"enable_kv_cache_events":true,"publisher":"zmq","endpoint":"tcp://*:5557","replay_endpoint":"tcp://*:5657"}'
  environment: [HF_TOKEN]
  volumes: ["models:/root/.cache/huggingface"]
  shm_size: 8g
  restart: unless-stopped

services:
  # The replicas publish no port: their API skips the guards, and their KV events hold prompts in clear.
  vllm-0:
    <<: *vllm
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]}}}
  vllm-1:
    <<: *vllm
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["1"], capabilities: [gpu]}]}}}

  reckon:
    build: {context: .., dockerfile: deploy/Containerfile}
    # Compose stops in the reverse order, so the replicas outlive the drain.
    depends_on: [vllm-0, vllm-1]
    environment:
      RECKON_ADMIN_TOKEN: ${RECKON_ADMIN_TOKEN:?make one with openssl rand -hex 32}
      RECKON_SECRET: ${RECKON_SECRET:-}
      RECKON_DATABASE: ${RECKON_DATABASE:-/var/lib/reckon/reckon.db}
    ports: ["127.0.0.1:8800:8800", "127.0.0.1:8801:8801"]
    volumes:
      - ./compose-reckon.yaml:/etc/reckon/reckon.yaml:ro
      - state:/var/lib/reckon
      - cache:/var/cache/reckon
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8801/readyz"]
      interval: 10s
      start_period: 30m # vLLM may first have to download its model.
    stop_grace_period: 610s # Longer than timeouts.drain.
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  models:
  state:
  cache:
