title: Mercado Pago
summary: HMAC-SHA256 of the object's ID, request ID and time
secret_hint: the secret signature under Your integrations > Webhooks
deadline: 22 s, and 5 s on a retry
retries: 4 days
evidence: provider's source code
limits:
  - Use only data.id, and fetch the object from Mercado Pago's API.
notes:
  - QR Code notifications are unsigned, and are refused.
scheme:
  signature: {from: header.X-Signature, separator: ",", prefix: v1=}
  # The official SDKs disagree on the unit of time and on the ID's letter case.
  timestamp: {prefix: ts=, format: unix-any, unchecked: true}
  signed: "[id:{query.data.id};][request-id:{header.X-Request-Id};]ts:{timestamp};"
  variants:
    - signed: "id:{query.data.id | lower};[request-id:{header.X-Request-Id};]ts:{timestamp};"
      bind: {from: query.data.id | lower, equals: json.data.id, optional: true}
  bind: {from: query.data.id, equals: json.data.id, optional: true}
  event_id: "{json.id}/{json.action?}/{json.data.id?}/{json.date_created?}"
  event_type: json.action or json.type
  replay: hold-any-type
  headers: [X-Request-Id]
  samples:
    - {type: payment.updated, numeric_id: true, body: '{"id":"$ID","type":"payment","action":"payment.updated","data":{"id":"9$ID"}}'}
