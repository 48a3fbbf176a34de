# English and Spanish text in pictures and scanned pages. Spanish needs the package tesseract-ocr-spa.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: image-ocr}
spec:
  uses: image-ocr
  config:
    languages: [eng, spa]
