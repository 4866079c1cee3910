apiVersion: v2
name: reckon
description: A router for vLLM replicas that decides whether a request reasons and which replica serves it
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
