# The ingesters' config. ingester.yaml sets the broker's URL.

# For allow_ips, and for senders' addresses in the log, name your ingress:
# trusted_proxies: [10.244.0.0/16]

# Longer than the ingress takes to drop a pod that is terminating.
drain_delay: 10s
admin: {listen: ":8081"}
log: {format: json}

stream:
  # A NATS node stops when its disk is full, so the stream must be full first.
  # This is half of a volume in nats.yaml.
  max_bytes: 25GiB

sources:
  demo:
    provider: generic
    secrets:
      # Each key of the secret doorsill-sources is a file here.
      - file: /etc/doorsill-sources/demo
