title: Midtrans
summary: SHA-512 of order ID, status code, amount and server key
secret_hint: the Server Key under Settings > Access Keys, not the Client Key
secret_prefix: SB-Mid-server-
deadline: 15 s
retries: 4 after a 503, over about 2 hours
evidence: published vector
limits:
  - Confirm the status and amount with Midtrans's status API before moving money.
  - Edited copies of pending, denied, expired, cancelled and refund notifications are delivered, since real ones repeat the signed fields.
notes:
  - A status that claims payment under a signed status_code that denies it is refused.
  - Subscription and account-linking notifications carry no signature_key, and are refused.
scheme:
  algorithm: sha512
  key: {wrong_prefixes: [Mid-client-, SB-Mid-client-]}
  signature: {from: json.signature_key}
  signed: "{json.order_id}{json.status_code}{json.gross_amount}{secret}"
  refuse:
    # Nothing separates the signed fields, so characters could move between them.
    - when: json.status_code !~ ^\d\d\d$
      because: status_code is not three digits
    - when: json.status_code != 200 and json.transaction_status =~ (?i)settlement
      because: transaction_status claims payment, but the signed status_code denies it
    - when: json.status_code != 200 and json.transaction_status =~ (?i)capture and json.fraud_status != challenge, deny
      because: transaction_status claims payment, but the signed status_code denies it
  event_id: "{json.order_id}:{json.status_code}:{json.transaction_id}:{json.transaction_status}:{json.fraud_status?}"
  event_type: json.transaction_status
  cases:
    # Each refund is notified twice, and there may be several.
    - when: json.transaction_status == refund, partial_refund, chargeback, partial_chargeback
      event_id: "{json.order_id}:{json.status_code}:{json.transaction_id}:{json.transaction_status}:{json.fraud_status?}:{digest}"
      replay: pass
    # An order may have many attempts, but only one is paid.
    - {when: json.status_code != 200, replay: pass}
    - {when: json.transaction_status == cancel, replay: pass}
  samples:
    - type: settlement
      body: '{"order_id":"$ID","transaction_id":"tx-$ID","status_code":"200","gross_amount":"10000.00","currency":"IDR","transaction_status":"settlement","fraud_status":"accept","payment_type":"qris"}'
    - type: pending
      body: '{"order_id":"$ID","transaction_id":"tx-$ID","status_code":"201","gross_amount":"10000.00","currency":"IDR","transaction_status":"pending","payment_type":"qris"}'
    - type: deny
      body: '{"order_id":"$ID","transaction_id":"tx-$ID","status_code":"202","gross_amount":"10000.00","currency":"IDR","transaction_status":"deny","payment_type":"qris"}'
    - type: expire
      body: '{"order_id":"$ID","transaction_id":"tx-$ID","status_code":"407","gross_amount":"10000.00","currency":"IDR","transaction_status":"expire","payment_type":"qris"}'
