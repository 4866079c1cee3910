version: 1
listen: 127.0.0.1:8800
threads: 2
tls: {certificate: tls.crt, key: tls.key, replica_ca: ca.crt}
admin:
  listen: 127.0.0.1:8801
  tokens: [{name: ops, token: an-admin-token, scope: operate}]
state: no-state.json
shadow: off
ask_for_usage: on
models:
  - name: house-2
    replicas: [http://one.invalid:8000/v1]
    pools: {green: [http://two.invalid:8000]}
    family: house
    server: rack
    api_key: a-replica-key
    fallback: Qwen/Qwen3-8B
    context: 32768
    tools: on
    images: off
    budget: on
    kv_events: {port: 5557, replay_port: 5558}
  - name: Qwen/Qwen3-8B
    replicas: [http://three.invalid:8000]
    kv_events: off
reasoning:
  mode: auto
  price: frugal
  categories: {law: on, math: off}
  override_client: on
  min_output_tokens: 512
  holdout: 0
  saturation_factor: 2
classifier:
  profile: fast
  encoder: sentence-transformers/all-MiniLM-L6-v2
  threads: 1
  deadline: 10s
categories:
  - {name: billing, examples: ["Where is my invoice?"], threshold: 0.6}
signals:
  - {name: tone, model: encoder, labels: encoder/config.json, max_tokens: 64}
rules:
  - name: narrow
    when:
      subject: [billing, law]
      keywords: [refund]
      min_tokens: 1
      max_tokens: 4000
      language: [en]
      tools: off
      images: off
      pii: on
      pii_types: [EMAIL_ADDRESS]
      injection: off
      tenant: [b]
      headers: {x-team: "*"}
    then: {model: Qwen/Qwen3-8B, force_model: on, system_prompt: Be brief., pii: block, injection: block}
  - name: shop
    when: {keywords: [lamp]}
    then: {reasoning: always, prompt: shop}
families:
  - name: house
    match: house-?2
    flip: head
    default: off
    plain_prompts_only: off
    off: {kwargs: {ponder: false}, system: /quick}
    tiers: [{kwargs: {ponder: true}, effort: low}]
    on: {kwargs: {ponder: true}, effort: high, fields: {house.depth: 3}}
servers:
  - {name: rack, match: rack, budget: house.budget, hosted: off, kwargs: on, off: {effort: none}, on: {effort: high}}
guards:
  pii:
    action: mask
    threshold: 0.6
    types: {PERSON: off, PHONE_NUMBER: {action: flag, threshold: 0.7}}
    patterns: [{type: ORDER, regex: 'ORD-\d{6}', cue: order}]
    allow: [help@example.com]
    allow_patterns: ['.*@example\.org']
    restore: on
  injection: {action: flag, threshold: 0.8, system_threshold: 0.99}
  budget: 64KB
  flag_budget: 2KB
  unchecked: refuse
  deadline: 1m
scheduling:
  policy: auto
  max_in_flight: 100
  queue: 200
  queue_wait: 10s
  hold: 1s
  ttft_target: 2s
  token_target: 40ms
  warm_up: off
  poll: 250ms
  cache_tokens: 100000
  balance: 1.5
  routers: 3
retries: {attempts: 2, budget: 0.1, burst: 32}
health: {path: /health, interval: 1s, timeout: 2s, failures: 5, ejection: 10s}
secret: a secret for the tests alone
require_salts: off
tenants:
  - name: a
    api_keys: [key-a]
    scope: tenant
    weight: 2
    models: [house-2, Qwen/Qwen3-8B]
    pools: [default, green]
    limits: {requests_per_minute: 600, tokens_per_minute: 100000, concurrency: 8}
  - name: b
    api_keys: ["sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"]
    group: shops
identity:
  jwt: {jwks: jwks.json, issuer: https://issuer.invalid, audience: reckon, claim: org.tenant}
  proxy: {header: x-tenant, user_header: x-user, from: [10.0.0.0/8], api_keys: [key-proxy]}
audit: {path: audit.jsonl, key: a key for the audit log alone, file_size: 16MB, keep_files: 4, keep_days: 30, on_failure: refuse}
prompts:
  - {name: shop, versions: {v1: You sell lamps., v2: You sell fine lamps.}, current: v1}
rollouts:
  - {name: wording, weight: 0, prompt: shop, version: v2, rollback: off}
  - {name: green, weight: 0, pool: green, rollback: {errors: 0.05, latency: 2, hit_rate: 0.2, min_requests: 20}}
  - {name: hashing, weight: 0.1, policy: prefix-hash}
ext_proc: {listen: 127.0.0.1:8802, tls: on, body_mode: full-duplex, fallbacks: 2, retries: off, upstream_tls: off, notice: 1s}
vsr_compatible: on
discovery:
  dns_interval: 10s
  kubernetes: {server: https://cluster.invalid, token_file: token, ca_file: ca.crt}
valkey: {address: valkey.invalid:6379, username: reckon, password: a password, prefix: shop}
telemetry: {log: json, otlp: http://collector.invalid:4318, sample: 0.5}
limits:
  body: 32MB
  decompressed_body: 48MB
  headers: 32KB
  nesting: 64
  json_values: 1000000
  connections: 1000
  buffered_total: 512MB
  reply_buffer: 8MB
timeouts:
  client_idle: 60s
  client_headers: 10s
  client_body: 2m
  client_write: 30s
  connect: 2s
  reply: 5m
  stream_idle: 5m
  replica_idle: 3s
  drain: 1h
