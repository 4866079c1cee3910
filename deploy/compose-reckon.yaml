# Reckon's configuration in compose.yaml. docs/configuration.md explains every key.
models:
  - replicas: [http://vllm-0:8000, http://vllm-1:8000]
admin:
  tokens:
    - {name: operator, token: "${RECKON_ADMIN_TOKEN}", scope: operate}
secret: ${RECKON_SECRET} # Tenants need one.
database: ${RECKON_DATABASE}
state: /var/lib/reckon/state.json
audit: {path: /var/lib/reckon/audit.jsonl, keep_days: 30}
