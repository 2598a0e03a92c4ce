title: WorkOS
summary: HMAC-SHA256 of the time and body
secret_hint: the endpoint's secret on the dashboard's Webhooks page, not an API key
evidence: provider's source code
scheme:
  key: {wrong_prefixes: [sk_test_, sk_live_]}
  signature: {from: header.WorkOS-Signature, separator: ", ", prefix: v1=}
  timestamp: {prefix: t=, format: unix-ms}
  signed: "{timestamp}.{body}"
  event_id: json.id
  event_type: json.event
  samples:
    - {type: user.created, body: '{"id":"$ID","event":"user.created","data":{"id":"user_$ID"}}'}
