apiVersion: v2
name: enrichd
description: Makes piles of documents, photos, audio and video searchable and erasable.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
annotations:
  licenses: Apache-2.0
