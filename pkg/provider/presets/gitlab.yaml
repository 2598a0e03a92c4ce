title: GitLab
summary: HMAC-SHA256 of the ID, time and body; or a static token
secret_hint: the Signing token (whsec_...) or the Secret token under Settings > Webhooks
secret_prefix: whsec_
evidence: documentation only
limits:
  - Entered as GitLab's Secret token, the secret is sent as it is and signs nothing. Prefer a Signing token (GitLab 19.0 and later).
scheme:
  key: {encoding: base64, prefixes: [whsec_], prefix_required: true}
  signature: {from: header.Webhook-Signature, separator: " ", prefix: "v1,", encoding: base64}
  timestamp: {from: header.Webhook-Timestamp}
  signed: "{header.Webhook-Id or header.Idempotency-Key}.{timestamp}.{body}"
  variants:
    - algorithm: token
      key: {encoding: raw}
      signature: {from: header.X-Gitlab-Token}
  event_id: header.Webhook-Id or header.Idempotency-Key
  event_type: json.object_kind or json.event_name or header.X-Gitlab-Event
  headers: [X-Gitlab-Event, X-Gitlab-Instance, X-Gitlab-Event-UUID, Idempotency-Key]
  samples:
    - type: push
      body: '{"object_kind":"push","ref":"refs/heads/main","after":"$ID","project":{"path_with_namespace":"example/sample"}}'
      headers: {X-Gitlab-Event: Push Hook}
