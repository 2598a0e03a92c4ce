title: OpenAI
extends: standard-webhooks
secret_hint: the signing secret (whsec_...) shown once under Settings > Project > Webhooks
retries: 72 hours
evidence: published vector
scheme:
  samples:
    - {type: response.completed, body: '{"id":"evt_$ID","object":"event","type":"response.completed","data":{"id":"resp_$ID"}}'}
