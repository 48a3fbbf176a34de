# Counts the lines of each text.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: groovy}
spec:
  uses: groovy
  handles: {mimeTypes: [text/plain], origin: Derived}
  config:
    script: |
      def isHandled(element, property) { element.size > 0 }
      def execute(stream, data) { data.set('lineCount', stream.readLines('UTF-8').size(), on: 'source') }
