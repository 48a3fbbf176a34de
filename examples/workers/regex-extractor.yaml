# Invoice numbers as entities, and who works where as relationships.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: regex-extractor}
spec:
  uses: regex-extractor
  config:
    rules:
      - {pattern: '\bINV-\d{4,}\b', concept: invoice}
      - pattern: '(?P<who>\p{Lu}\pL+ \p{Lu}\pL+) works for (?P<firm>\p{Lu}\pL+)'
        groups: {who: person, firm: organization}
        relationships:
          - {from: who, concept: worksFor, to: firm}
