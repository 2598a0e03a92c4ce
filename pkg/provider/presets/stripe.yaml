title: Stripe
summary: HMAC-SHA256 of the time and body
secret_hint: the endpoint's signing secret (whsec_...) under Workbench > Webhooks, not an API key
secret_prefix: whsec_
retries: 3 days
evidence: published vector and official SDK
limits:
  - Stripe sometimes makes two events for one change; only data.object.id and the type show that.
scheme:
  key: {wrong_prefixes: [sk_test_, sk_live_, rk_test_, rk_live_, pk_test_, pk_live_]}
  signature: {from: header.Stripe-Signature, separator: ",", prefix: v1=}
  timestamp: {prefix: t=}
  signed: "{timestamp}.{body}"
  event_id: json.id
  event_type: json.type
  samples:
    - type: invoice.paid
      body: '{"id":"$ID","object":"event","type":"invoice.paid","livemode":false,"data":{"object":{"id":"in_$ID","object":"invoice","amount_paid":2000,"currency":"usd"}}}'
