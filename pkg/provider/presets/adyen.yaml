title: Adyen
summary: HMAC-SHA256 of eight fields of each item
secret_hint: the webhook's HMAC key (hex) under Developers > Webhooks in the Customer Area
retries: 30 days
evidence: published vector
limits:
  - A duplicate may differ in unsigned fields such as eventDate; the first copy is the one kept.
notes:
  - For standard payment webhooks. Balance Platform and Management webhooks use adyen-header.
  - Each item is one event, without the envelope's unsigned `live`. Use one source for test and one for live.
  - Adyen retries for longer than the default dedupe window.
scheme:
  key: {encoding: hex}
  signature: {from: json.NotificationRequestItem.additionalData.hmacSignature, encoding: base64}
  signed: "{json.NotificationRequestItem.pspReference?}:{json.NotificationRequestItem.originalReference?}:{json.NotificationRequestItem.merchantAccountCode?}:{json.NotificationRequestItem.merchantReference?}:{json.NotificationRequestItem.amount.value?}:{json.NotificationRequestItem.amount.currency?}:{json.NotificationRequestItem.eventCode?}:{json.NotificationRequestItem.success?}"
  batch: {path: json.notificationItems, signed_each: true}
  event_id: "{json.NotificationRequestItem.pspReference}:{json.NotificationRequestItem.eventCode}:{json.NotificationRequestItem.success}"
  event_type: json.NotificationRequestItem.eventCode
  reply: {body: "[accepted]"}
  samples:
    - type: AUTHORISATION
      body: '{"NotificationRequestItem":{"pspReference":"$ID","merchantAccountCode":"Sample","merchantReference":"order-$ID","amount":{"value":2000,"currency":"EUR"},"eventCode":"AUTHORISATION","success":"true"}}'
