title: Duitku
summary: HMAC-SHA256 or MD5 of the merchant, amount and order ID
secret_hint: the project's API key in the merchant portal
evidence: provider's source code (MD5), secondary sources (HMAC)
limits:
  - A failed payment's signature also fits a paid one. Confirm with Duitku's transaction status API before moving money.
scheme:
  signature: {from: form.signature}
  signed: "{form.merchantCode}{form.amount}{form.merchantOrderId}"
  variants:
    - {algorithm: md5, signed: "{form.merchantCode}{form.amount}{form.merchantOrderId}{secret}"}
  event_id: "{form.merchantOrderId}:{form.reference?}:{form.resultCode}"
  event_type: form.resultCode
  cases:
    # An order may fail many times, but is paid once.
    - {when: form.resultCode != 00, replay: pass}
  samples:
    - {type: "00", body: "merchantCode=D0000&amount=10000&merchantOrderId=$ID&reference=ref-$ID&resultCode=00"}
