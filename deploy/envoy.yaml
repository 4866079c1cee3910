# Envoy in front of `reckon serve --ext-proc 127.0.0.1:9002`. docs/envoy.md explains the choices.
static_resources:
  listeners:
    - name: inference
      address: {socket_address: {address: 127.0.0.1, port_value: 8080}}
      per_connection_buffer_limit_bytes: 1048576 # With BUFFERED requests, raise it to Reckon's limits.body.
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: inference
                use_remote_address: true # Or else a client could name its own address, and x-envoy-* headers would be obeyed.
                stream_idle_timeout: 600s
                route_config:
                  virtual_hosts:
                    - name: all
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: replicas, timeout: 0s} # The default would cut replies after 15 s.
                http_filters:
                  # Keep Reckon last before the router: what it retries passes no later filter.
                  - name: envoy.filters.http.ext_proc
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      grpc_service: {envoy_grpc: {cluster_name: reckon}}
                      failure_mode_allow: false # Without Reckon there would be no guards and no salts.
                      message_timeout: 600s # A request may wait in Reckon's queue, or for a retry.
                      request_attributes: [source.address]
                      response_attributes: [response.code_details] # Tells a replica's failure from a filter's refusal.
                      mutation_rules: {allow_envoy: true} # So that a client's x-envoy-original-dst-host can be removed.
                      processing_mode:
                        request_header_mode: SEND
                        request_body_mode: FULL_DUPLEX_STREAMED
                        request_trailer_mode: SEND
                        response_header_mode: SEND
                        response_body_mode: FULL_DUPLEX_STREAMED
                        response_trailer_mode: SEND
                      metadata_options:
                        forwarding_namespaces: {untyped: [envoy.lb, envoy.lb.subset_hint]}
                        receiving_namespaces: {untyped: [envoy.lb]}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: replicas
      type: ORIGINAL_DST
      lb_policy: CLUSTER_PROVIDED
      connect_timeout: 3s
      # By metadata, which no client can set.
      original_dst_lb_config:
        metadata_key: {key: envoy.lb, path: [{key: x-gateway-destination-endpoint}]}
      circuit_breakers: &many
        thresholds: [{max_connections: 40000, max_pending_requests: 40000, max_requests: 40000}]
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          common_http_protocol_options: {idle_timeout: 4s} # vLLM closes an idle connection after 5 s.
          explicit_http_config: {http_protocol_options: {}}
    - name: reckon
      type: STRICT_DNS
      dns_lookup_family: V4_PREFERRED
      lb_policy: LEAST_REQUEST
      connect_timeout: 1s
      load_assignment:
        cluster_name: reckon
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 9002}}}
      health_checks:
        - grpc_health_check: {service_name: readiness}
          timeout: 1s
          interval: 1s
          no_traffic_interval: 1s
          unhealthy_threshold: 2
          healthy_threshold: 1
      circuit_breakers: *many
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
