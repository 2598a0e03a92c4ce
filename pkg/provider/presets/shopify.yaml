title: Shopify
summary: HMAC-SHA256 of the body
secret_hint: the app's client secret; or, for a webhook made in the store, the key shown under Settings > Notifications > Webhooks
deadline: 5 s
retries: 4 hours
evidence: published vector
limits:
  - The shop's domain is not signed, and one app secret serves every shop.
scheme:
  key: {wrong_prefixes: [shpat_, shpca_, shppa_]}
  signature: {from: header.X-Shopify-Hmac-Sha256 or header.Shopify-Hmac-Sha256, encoding: base64}
  event_id: header.X-Shopify-Webhook-Id or header.Shopify-Webhook-Id
  event_type: header.X-Shopify-Topic
  cases:
    - {when: header.Shopify-Topic and no header.X-Shopify-Topic, event_type: "{header.Shopify-Topic}[/{header.Shopify-Action}]"}
  stable_body: true
  headers:
    - X-Shopify-Topic
    - X-Shopify-Shop-Domain
    - X-Shopify-API-Version
    - X-Shopify-Triggered-At
    - X-Shopify-Webhook-Id
    - X-Shopify-Event-Id
    - Shopify-Topic
    - Shopify-Action
    - Shopify-Shop-Domain
    - Shopify-Webhook-Id
    - Shopify-Event-Id
  samples:
    - type: orders/create
      body: '{"id":1001,"name":"#$ID","total_price":"20.00","currency":"USD"}'
      headers: {X-Shopify-Shop-Domain: example.myshopify.com}
