title: Sentry
summary: HMAC-SHA256 of the body
secret_hint: the integration's Client Secret under Settings > Developer Settings
deadline: 1 s
evidence: documentation only
scheme:
  signature: {from: header.Sentry-Hook-Signature or header.Sentry-App-Signature}
  event_id: header.Request-ID
  event_type: "{header.Sentry-Hook-Resource}[.{json.action}]"
  headers: [Sentry-Hook-Resource, Sentry-Hook-Timestamp]
  samples:
    - {type: issue.created, body: '{"action":"created","data":{"issue":{"id":"$ID"}}}'}
