#!/bin/sh
# Prints fresh passwords for docker-compose.yml or for a Kubernetes secret:
#
#   (umask 077 && deploy/generate-env.sh > .env)
set -eu

for name in NATS_ROUTE_PASSWORD NATS_INGESTER_PASSWORD NATS_WORKER_PASSWORD \
	NATS_OPERATOR_PASSWORD POSTGRES_PASSWORD DOORSILL_ADMIN_TOKEN; do
	random=$(openssl rand -hex 24)
	# NATS takes a value that begins with a digit for a number.
	echo "$name=p$random"
done
# Good for `doorsill send`. Replace it with the one that Stripe shows.
echo "STRIPE_WEBHOOK_SECRET=whsec_$(openssl rand -hex 24)"
