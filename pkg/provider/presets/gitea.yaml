title: Gitea
summary: HMAC-SHA256 of the JSON payload
secret_hint: the Secret that you typed under Settings > Webhooks
retries: none
evidence: provider's source code
notes:
  - A replay made by hand in the web interface has a new delivery ID, so it is held if the first copy arrived.
scheme:
  signature: {from: header.X-Gitea-Signature}
  when: no form.payload
  variants:
    - {when: form.payload, signed: "{form.payload}"}
  json_in_form: payload
  event_id: header.X-Gitea-Delivery
  event_type: "{header.X-Gitea-Event}[.{json.action}]"
  stable_body: true
  headers: [X-Gitea-Event, X-Gitea-Event-Type, X-Gitea-Delivery]
  samples:
    - {type: push, body: '{"ref":"refs/heads/main","after":"$ID","repository":{"full_name":"example/sample"}}'}
