catalog:
  replicas: 2
postgresql:
  existingSecret: catalog-database # Its key `url` is postgresql://user:password@host/database.
s3:
  url: s3://enrichd/blobs
  region: eu-west-1
  existingSecret: catalog-bucket # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
nats:
  url: tls://nats.messaging.svc:4222
  auth: creds
  existingSecret: nats-users # catalog.creds and worker.creds
  caSecret: nats-ca # ca.crt
  streamReplicas: 3
