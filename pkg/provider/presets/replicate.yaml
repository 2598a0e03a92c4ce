title: Replicate
extends: standard-webhooks
secret_hint: the key (whsec_...) from GET /v1/webhooks/default/secret
evidence: secondary sources only
scheme:
  event_type: json.status
  samples:
    - {type: succeeded, body: '{"id":"$ID","status":"succeeded","output":[]}'}
