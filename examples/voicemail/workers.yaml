# Speech becomes text, the text is put into its reader's language, and an SMS carries it to them.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: voicemail-to-text}
spec:
  uses: audio-to-text
  handles: {paths: ["/users/mail/**"]}
---
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: voicemail-translate}
spec:
  uses: translate
  config: {toProperty: targetLanguage}
  handles: {paths: ["/users/mail/**"], dtypes: [audio-to-text]}
---
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: voicemail-sms}
spec:
  uses: webhook
  config:
    url: ${SMS_URL}
    body:
      from: "{{ original.properties.from }}"
      to: "{{ original.properties.to }}"
      text: "{{ text }}"
    # One key for each voicemail, so that the gateway also drops a corrected transcript of an old one.
    idempotencyKey: "{{ original.oid }}-{{ original.tstamp }}"
  handles: {paths: ["/users/mail/**"], dtypes: [to-english, to-spanish]}
  env:
    - {name: SMS_URL, valueFrom: {secretKeyRef: {name: sms, key: url}}}
