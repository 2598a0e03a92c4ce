title: WooCommerce
summary: HMAC-SHA256 of the body
secret_hint: the webhook's Secret under WooCommerce > Settings > Advanced > Webhooks
deadline: 60 s
retries: none
evidence: provider's source code
limits:
  - Replays of a deletion are delivered, since real ones repeat exactly.
scheme:
  key: {encoding: html}
  signature: {from: header.X-WC-Webhook-Signature, encoding: base64}
  # All of a webhook's events in one second share the delivery ID.
  event_id: "{header.X-WC-Webhook-Delivery-ID?}:{header.X-WC-Webhook-Topic?}:{digest}"
  event_type: header.X-WC-Webhook-Topic
  cases:
    - {when: 'body =~ ^\{"id":\d+\}$', replay: pass}
  handshakes:
    - {when: body =~ ^webhook_id=\d+$, unsigned: true}
  headers: [X-WC-Webhook-Topic, X-WC-Webhook-Resource, X-WC-Webhook-Event, X-WC-Webhook-Source, X-WC-Webhook-ID, X-WC-Webhook-Delivery-ID]
  samples:
    - {type: order.created, body: '{"id":1001,"order_key":"wc_order_$ID","status":"processing","total":"20.00"}'}
