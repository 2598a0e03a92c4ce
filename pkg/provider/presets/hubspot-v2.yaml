title: HubSpot (v2 signature)
extends: hubspot-v1
summary: SHA-256 of the secret, method, URL and body
secret_hint: the app's Client secret on its Auth tab
deadline: 5 s
retries: 24 hours
scheme:
  algorithm: sha256
  signature: {from: header.X-HubSpot-Signature}
  signed: "{secret}{method}{url}{body}"
