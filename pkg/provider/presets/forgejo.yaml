title: Forgejo
extends: gitea
secret_hint: the Secret that you typed under Settings > Webhooks
retries: none
notes:
  - A replay made by hand in the web interface has a new delivery ID, so it is held if the first copy arrived.
scheme:
  signature: {from: header.X-Forgejo-Signature or header.X-Gitea-Signature}
  when: no form.payload
  variants:
    - {when: form.payload, signed: "{form.payload}"}
  event_id: header.X-Forgejo-Delivery or header.X-Gitea-Delivery
  event_type: "{header.X-Forgejo-Event or header.X-Gitea-Event}[.{json.action}]"
  headers: [X-Forgejo-Event, X-Forgejo-Event-Type, X-Forgejo-Delivery]
