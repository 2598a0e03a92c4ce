title: GoCardless
summary: HMAC-SHA256 of the body
secret_hint: the endpoint's secret under Developers > Webhook endpoints
retries: 9 attempts
evidence: published vector
scheme:
  signature: {from: header.Webhook-Signature}
  batch: {path: json.events}
  event_id: json.id
  event_type: "{json.resource_type}[.{json.action}]"
  samples:
    - {type: payments.confirmed, body: '{"id":"$ID","resource_type":"payments","action":"confirmed","links":{"payment":"PM$ID"}}'}
