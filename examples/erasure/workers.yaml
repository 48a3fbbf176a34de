# Names the subject of each picture under /photos, from the reference pictures in a folder.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: detect-celebrities}
spec:
  uses: image-match
  config:
    references: celebrities   # From the working folder. In a pod, mount it and write its whole path.
    dtype: detect-celebrities
  handles: {paths: ["/photos/**"]}
