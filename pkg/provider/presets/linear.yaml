title: Linear
summary: HMAC-SHA256 of the body, which holds the time
secret_hint: the webhook's signing secret under Settings > API > Webhooks
secret_prefix: lin_wh_
deadline: 5 s
retries: 7 hours
evidence: provider's source code
limits:
  - Linear-Delivery is not known to survive a retry; if it does not, a retry is a second event.
scheme:
  key: {wrong_prefixes: [lin_api_]}
  signature: {from: header.Linear-Signature}
  timestamp: {from: json.webhookTimestamp, format: unix-ms}
  event_id: header.Linear-Delivery
  event_type: "{json.type}[.{json.action}]"
  headers: [Linear-Event]
  samples:
    - {type: Issue.create, body: '{"action":"create","type":"Issue","data":{"id":"$ID"},"webhookTimestamp":0}'}
