title: PagerDuty
summary: HMAC-SHA256 of the body
secret_hint: the secret shown once when the v3 webhook subscription is made
deadline: 5 s
retries: 48 hours, but none after a 401
evidence: published vector
scheme:
  signature: {from: header.X-PagerDuty-Signature, separator: ",", prefix: v1=}
  event_id: json.event.id
  event_type: json.event.event_type
  headers: [X-Webhook-Id, X-Webhook-Subscription]
  samples:
    - {type: incident.triggered, body: '{"event":{"id":"$ID","event_type":"incident.triggered","data":{"title":"Sample"}}}'}
