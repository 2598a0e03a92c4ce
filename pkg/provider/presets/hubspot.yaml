title: HubSpot
summary: HMAC-SHA256 of the method, URL, body and time (v3)
secret_hint: the app's Client secret on its Auth tab
deadline: 5 s
retries: 24 hours
evidence: published vector
scheme:
  signature: {from: header.X-HubSpot-Signature-v3, encoding: base64}
  timestamp: {from: header.X-HubSpot-Request-Timestamp, format: unix-ms}
  signed: "{method}{url | unescape_reserved}{body}{timestamp}"
  batch: {path: json}
  # eventId alone is not unique, and attemptNumber changes with each retry.
  event_id: "{json.portalId}:{json.subscriptionId?}:{json.eventId}:{json.objectId or json.fromObjectId?}:{json.toObjectId?}:{json.propertyName?}:{json.occurredAt}"
  event_type: json.subscriptionType or json.eventType
  samples:
    - type: contact.creation
      numeric_id: true
      body: '{"eventId":"$ID","subscriptionId":1,"portalId":1,"objectId":1,"occurredAt":1700000000000,"subscriptionType":"contact.creation","attemptNumber":0}'
