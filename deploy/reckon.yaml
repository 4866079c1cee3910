# The service's configuration. /usr/share/doc/reckon/docs/configuration.md explains every key.
# After a change: systemctl reload reckon. Write a secret as ${NAME}, and set it in /etc/reckon/environment.

listen: 127.0.0.1:8800 # :8800 is every interface.
admin: {listen: 127.0.0.1:8801}

models:
  - replicas: [http://127.0.0.1:8000]

# The service can write to these two folders, and to its cache.
state: /var/lib/reckon/state.json
audit: {path: /var/log/reckon/audit.jsonl, keep_days: 30}
