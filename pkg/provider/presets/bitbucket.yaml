title: Bitbucket
summary: HMAC-SHA256 of the body
secret_hint: the Secret that you set under Repository settings > Webhooks
evidence: third-party vector
scheme:
  signature: {from: header.X-Hub-Signature, prefix: sha256=}
  event_id: header.X-Request-UUID
  event_type: header.X-Event-Key
  headers: [X-Event-Key, X-Hook-UUID, X-Attempt-Number]
  samples:
    - {type: "repo:push", body: '{"repository":{"full_name":"example/sample"},"push":{"changes":[{"new":{"target":{"hash":"$ID"}}}]}}'}
