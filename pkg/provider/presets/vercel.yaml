title: Vercel
summary: HMAC-SHA1 of the body
secret_hint: the secret shown once under the team's Settings > Webhooks, or an integration's client secret
deadline: 30 s
retries: 24 hours
evidence: secondary sources only
scheme:
  algorithm: hmac-sha1
  signature: {from: header.X-Vercel-Signature}
  event_id: json.id
  event_type: json.type
  samples:
    - {type: deployment.succeeded, body: '{"id":"$ID","type":"deployment.succeeded","payload":{"deployment":{"id":"dpl_$ID"}}}'}
